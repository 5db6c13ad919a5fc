"""Says the same generation parameters in each server's own terms."""

import re
from typing import Any

from inference.chat.api import priority_of, quirks_of
from inference.chat.params import SAMPLING_FIELDS, GenerationParams
from inference.chat.recipes import Server
from inference.chat.request import Prompt
from inference.chat.transport import Budget
from inference.providers.presets import OTHER, PRESETS

_NEUTRAL = {"top_p": 1, "min_p": 0, "top_k": 0, "presence_penalty": 0, "frequency_penalty": 0}
_NEUTRAL |= {"repetition_penalty": 1}
_OPTIONAL = {*SAMPLING_FIELDS, "seed", "stop", "n", "stream_options"}
_OPENAI_MAX_STOPS = 4
# Without a limit, the route for plain text stops after 16 tokens.
_PLAIN_TEXT_TOKENS = 1024
_LLAMA_CPP_SAMPLERS = ["penalties", "temperature", "top_k", "top_p", "min_p"]


def request_body(
    server: Server, prompt: Prompt, params: GenerationParams, n: int, budget: Budget
) -> dict[str, Any]:
    body: dict[str, Any] = {
        "model": server.model,
        "prompt" if isinstance(prompt, str) else "messages": prompt,
        "stream": True,
        "stream_options": {"include_usage": True},
        **priority_of(server, budget),
    }
    if limit := params.max_output_tokens or (isinstance(prompt, str) and _PLAIN_TEXT_TOKENS):
        body["max_tokens"] = limit
    # Engines fill gaps from the model's files or their own taste, so they get every value.
    # Providers refuse some fields, and some pairs, so they get only what the submitter set.
    for name in SAMPLING_FIELDS:
        if server.dialect != "generic" or name in params.model_fields_set:
            body[name] = getattr(params, name)
    if params.seed is not None:
        body["seed"] = params.seed
    # llama-server drops a reply's end if it only begins like a stopping word.
    if params.stopping_words and server.dialect != "llama_cpp":
        most = _OPENAI_MAX_STOPS if server.dialect == "generic" else None
        body["stop"] = params.stopping_words[:most]
    if n > 1:
        body["n"] = n
    if server.dialect == "llama_cpp":
        # Its penalties otherwise look back only 64 tokens.
        body |= {"samplers": _LLAMA_CPP_SAMPLERS, "repeat_last_n": params.max_output_tokens or -1}
        body["repeat_penalty"] = body.pop("repetition_penalty")
    body |= params.extra_body | ({} if isinstance(prompt, str) else _thinking(server, params))
    preset = PRESETS.get(server.preset, OTHER)
    unsupported = {*unsupported_fields(server, params), *preset.omitted}
    if "max_tokens" in unsupported & body.keys():
        body["max_completion_tokens"] = body["max_tokens"]
    return {
        preset.renamed.get(name, name): value
        for name, value in body.items()
        if name not in unsupported
    }


def _thinking(server: Server, params: GenerationParams) -> dict[str, Any]:
    variables = template_variables(server, params)
    fields = {"reasoning_effort": params.reasoning_effort, "chat_template_kwargs": variables}
    return {name: value for name, value in fields.items() if value}


def template_variables(server: Server, params: GenerationParams) -> dict[str, Any]:
    """What an engine's chat template is given beside the messages."""
    if server.dialect == "generic":
        return {}
    effort = {"reasoning_effort": params.reasoning_effort} if params.reasoning_effort else {}
    return effort | params.extra_body.get("chat_template_kwargs", {})


def unsupported_fields(server: Server, params: GenerationParams) -> set[str]:
    """What this provider has refused in requests with these parameters. Callers add to it."""
    # These differ from request to request, and would make the table grow for ever.
    lasting = params.model_dump_json(exclude={"seed", "stopping_words", "max_output_tokens"})
    return quirks_of(server).unsupported.setdefault(lasting, set())


def dropped_parameters(server: Server, params: GenerationParams) -> list[str]:
    """The generation parameters that this provider has refused, and that now have no effect."""
    return sorted(unsupported_fields(server, params) & GenerationParams.model_fields.keys())


def rejected_fields(server: Server, body: dict[str, Any], detail: str) -> set[str]:
    """The fields that a provider's refusal names and that a request can do without."""
    if server.dialect != "generic":
        return set()
    # Anthropic answers in the words of its own API.
    words = detail.replace("\\n", " ").replace("stop_sequences", "stop")
    named = set(re.findall(r"\w+", words)) & body.keys()
    if "max_completion_tokens" in detail and re.search("(?i)unsupported|not supported", detail):
        return named & (_OPTIONAL | {"max_tokens"})
    # A value out of range, or a clash, is the submitter's to fix. Dropping it changes the recipe.
    if re.search(r"(?i)range|between|m(ax|in)imum|(less|greater) than|above|below|both", detail):
        idle = {name for name, neutral in _NEUTRAL.items() if body.get(name) == neutral}
        return named & {"n", "stop", *idle}
    if named & (_OPTIONAL | {"stream"}) == {"stream"}:
        return {"stream", "stream_options"}
    return named & _OPTIONAL
