"""Says the same generation parameters in each server's own terms."""

import re
from typing import Any

from inference.chat.api import priority_of, quirks_of
from inference.chat.params import GenerationParams
from inference.chat.recipes import Server
from inference.chat.request import Prompt
from inference.chat.transport import Budget

_NEUTRAL = {"top_p": 1, "min_p": 0, "top_k": 0, "presence_penalty": 0, "frequency_penalty": 0}
_OPTIONAL = {*_NEUTRAL, "temperature", "seed", "stop", "n", "stream_options"}
_OPENAI_MAX_STOPS = 4
# Without a limit, the route for plain text stops after 16 tokens.
_PLAIN_TEXT_TOKENS = 1024
_LLAMA_CPP = {
    "samplers": ["penalties", "temperature", "top_k", "top_p", "min_p"],
    "repeat_penalty": 1.0,
}


def request_body(
    server: Server, prompt: Prompt, params: GenerationParams, n: int, budget: Budget
) -> dict[str, Any]:
    body: dict[str, Any] = {
        "model": server.model,
        "prompt" if isinstance(prompt, str) else "messages": prompt,
        "stream": True,
        "stream_options": {"include_usage": True},
        "temperature": params.temperature,
        **priority_of(server, budget),
    }
    if limit := params.max_output_tokens or (isinstance(prompt, str) and _PLAIN_TEXT_TOKENS):
        body["max_tokens"] = limit
    # Engines fill gaps from the model's files or their own taste, so they get every value.
    # Providers refuse fields they don't know, so they get only those that matter.
    for name, neutral in _NEUTRAL.items():
        if server.dialect != "generic" or getattr(params, name) != neutral:
            body[name] = getattr(params, name)
    if params.seed is not None:
        body["seed"] = params.seed
    # llama-server drops a reply's end if it only begins like a stopping word.
    if params.stopping_words and server.dialect != "llama_cpp":
        most = _OPENAI_MAX_STOPS if server.dialect == "generic" else None
        body["stop"] = params.stopping_words[:most]
    if n > 1:
        body["n"] = n
    if server.dialect == "vllm":
        body["repetition_penalty"] = 1.0
    if server.dialect == "llama_cpp":
        # Its penalties otherwise look back only 64 tokens.
        body |= _LLAMA_CPP | {"repeat_last_n": params.max_output_tokens or -1}
    unsupported = unsupported_fields(server, params)
    if "max_tokens" in unsupported & body.keys():
        body["max_completion_tokens"] = body["max_tokens"]
    return {name: value for name, value in body.items() if name not in unsupported}


def unsupported_fields(server: Server, params: GenerationParams) -> set[str]:
    """What this provider has refused in requests with these parameters. Callers add to it."""
    return quirks_of(server).unsupported.setdefault(params.model_dump_json(exclude={"seed"}), set())


def dropped_parameters(server: Server, params: GenerationParams) -> list[str]:
    """The generation parameters that this provider has refused, and that now have no effect."""
    return sorted(unsupported_fields(server, params) & GenerationParams.model_fields.keys())


def rejected_fields(server: Server, body: dict[str, Any], detail: str) -> set[str]:
    """The fields that a provider's refusal names and that a request can do without."""
    if server.dialect != "generic":
        return set()
    named = set(re.findall(r"\w+", detail.replace("\\n", " "))) & body.keys()
    if "max_completion_tokens" in detail and re.search("(?i)unsupported|not supported", detail):
        return named & (_OPTIONAL | {"max_tokens"})
    # A value out of range, or a clash, is the submitter's to fix. Dropping it changes the recipe.
    if re.search(r"(?i)range|between|m(ax|in)imum|(less|greater) than|above|below|both", detail):
        return named & {"n", "stop"}
    if named & (_OPTIONAL | {"stream"}) == {"stream"}:
        return {"stream", "stream_options"}
    return named & _OPTIONAL
