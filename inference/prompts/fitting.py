"""Builds the prompt that a served model gets, counting tokens with its server's help."""

import json
import math
import re
from bisect import bisect_right
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from inference.chat.api import call, expecting
from inference.chat.quirks import template_variables
from inference.chat.recipes import ServedModel, Server
from inference.chat.request import ChatRequest, Json, Layout, Message, Prompt, text_of
from inference.chat.transport import Budget
from inference.errors import PromptTooLong, RequestRejected
from inference.prompts.control_tokens import as_text
from inference.prompts.formatter import Formatter

Counter = Callable[[ChatRequest], Awaitable[int]]

# Generous allowances for what a chat template adds, such as a default system message.
_TEMPLATE_TOKENS = 512
_MESSAGE_TOKENS = 16
# No chat model's context is shorter, so a refusal of less is not about length.
_SMALLEST_CONTEXT = 1024
_TOO_LONG = re.compile(
    r"(?i)context[ _](length|window|size|limit)|(prompt|input) (is )?too long|input token count"
    r"|too many (input )?tokens|reduce the length|request too large|maximum prompt length"
    r"|(range of|maximum allowed) input length|model token limit"
)


class Fitted(NamedTuple):
    prompt: Prompt
    dropped_history: bool
    cut_message: bool = False


async def fit_prompt(
    model: ServedModel, request: ChatRequest, layout: Layout, budget: Budget, *, limit: int | None
) -> Fitted:
    """Raises `PromptTooLong` if the system text and the newest message pass `limit` tokens."""
    formatter = _formatter_of(model)
    if formatter:
        request.require_only_text()
    request = as_text(request, model.server.dialect, has_formatter=formatter is not None)
    kept = request
    if limit is not None:
        room = limit - _tool_tokens(request)

        async def count(candidate: ChatRequest) -> int:
            prompt = render_prompt(candidate, formatter, layout)
            if model.server.dialect == "generic":
                return estimate_prompt_tokens(prompt)
            if (bound := _most_tokens(prompt)) <= room:
                return bound
            variables = template_variables(model.server, model.params)
            return len(await tokenize(model.server, prompt, budget, variables))

        kept = await fit_history(request, formatter, count, room)
    prompt = render_prompt(kept, formatter, layout)
    if isinstance(prompt, str) and (model.server.dialect, model.server.api) == ("generic", "chat"):
        # Many providers have no route for plain text.
        prompt = [{"role": "user", "content": prompt}]
    is_cut = kept.history[-1:] != request.history[-1:]
    return Fitted(prompt, dropped_history=kept is not request, cut_message=is_cut)


def essential_tokens(request: ChatRequest, formatter: Formatter | None = None) -> int:
    """An estimate for all that is never cut: the tools, the system text and the newest message."""
    starts = _message_starts(request)
    newest = request.with_history(request.history[starts[-1] :] if starts else ())
    return estimate_prompt_tokens(render_prompt(newest, formatter)) + _tool_tokens(request)


def refuses_length(refusal: RequestRejected, prompt: Prompt) -> bool:
    is_long = estimate_prompt_tokens(prompt) > _SMALLEST_CONTEXT
    return is_long and _TOO_LONG.search(refusal.detail) is not None


def shorter_limit(
    model: ServedModel, request: ChatRequest, refused: Fitted, limit: int | None
) -> int:
    """What to try after the server found a prompt too long."""
    sent = estimate_prompt_tokens(refused.prompt) + _tool_tokens(request)
    sent = min(sent, limit or sent)
    # Room for a plainer layout's opening, and for a formatter's text sent as a message.
    least = essential_tokens(request, _formatter_of(model)) + _MESSAGE_TOKENS
    if sent <= least:
        raise PromptTooLong("The system text and the message do not fit in the model's context.")
    return max(sent * 2 // 3, least)


def _formatter_of(model: ServedModel) -> Formatter | None:
    return model.formatter or (Formatter() if model.server.api == "completions" else None)


def _tool_tokens(request: ChatRequest) -> int:
    return estimate_tokens(json.dumps(request.tools)) if request.tools else 0


def _message_starts(request: ChatRequest) -> list[int]:
    """A tool's result stays or goes with the call that it answers."""
    return [place for place, message in enumerate(request.history) if message.role != "tool"]


def render_prompt(
    request: ChatRequest, formatter: Formatter | None, layout: Layout = Layout.NATURAL
) -> Prompt:
    """A formatter's text, or else messages for the model's chat template."""
    return formatter.render(request) if formatter else request.chat_messages(layout)


async def fit_history(
    request: ChatRequest, formatter: Formatter | None, count: Counter, limit: int | None
) -> ChatRequest:
    if limit is None:
        return request
    by_message = formatter.truncate_by_message if formatter else True
    return await truncate(request, count, limit=limit, by_message=by_message)


def estimate_tokens(text: str) -> int:
    """For servers that cannot count: four ASCII characters, or two other bytes, make a token."""
    plain = len(text.encode("ascii", errors="ignore"))
    other = len(text.encode(errors="replace")) - plain
    return math.ceil(plain / 4 + other / 2)


def first_tokens(text: str, limit: int) -> str:
    """As much of the text as fits, by that estimate."""
    sizes = range(1, len(text) + 1)
    return text[: bisect_right(sizes, limit, key=lambda size: estimate_tokens(text[:size]))]


def estimate_prompt_tokens(prompt: Prompt) -> int:
    if isinstance(prompt, str):
        return estimate_tokens(prompt)
    return sum(estimate_tokens(text_of(message["content"])) + 4 for message in prompt) + 3


def _most_tokens(prompt: Prompt) -> int:
    """No token is shorter than a byte."""
    if isinstance(prompt, str):
        return len(prompt.encode(errors="replace")) + _MESSAGE_TOKENS
    return _TEMPLATE_TOKENS + sum(_most_tokens(text_of(message["content"])) for message in prompt)


async def tokenize(
    server: Server, prompt: Prompt, budget: Budget, variables: Json | None = None
) -> list[int]:
    if server.dialect == "llama_cpp":
        text = await prompt_text(server, prompt, budget, variables)
        body: dict[str, Any] = {"content": text, "add_special": True}
    else:
        body = {"prompt": prompt} if isinstance(prompt, str) else _chat_body(prompt, variables)
    answer = await call(server, "/tokenize", body, budget)
    with expecting("a list of tokens"):
        return list(answer["tokens"])


async def prompt_text(
    server: Server, prompt: Prompt, budget: Budget, variables: Json | None = None
) -> str:
    """What the model reads, or a transcript where the server keeps its template to itself."""
    if isinstance(prompt, str) or server.dialect == "generic":
        return transcript(prompt)
    if server.dialect == "llama_cpp":
        answer = await call(server, "/apply-template", _chat_body(prompt, variables), budget)
    else:
        tokens = await tokenize(server, prompt, budget, variables)
        answer = await call(server, "/detokenize", {"tokens": tokens}, budget)
    with expecting("a prompt"):
        return str(answer["prompt"])


def _chat_body(messages: Prompt, variables: Json | None) -> dict[str, Any]:
    return {"messages": messages} | ({"chat_template_kwargs": variables} if variables else {})


def transcript(prompt: Prompt) -> str:
    if isinstance(prompt, str):
        return prompt
    return "\n".join(f"{message['role']}: {text_of(message['content'])}" for message in prompt)


async def truncate(
    request: ChatRequest, count: Counter, *, limit: int, by_message: bool
) -> ChatRequest:
    """Drops the oldest history. What is returned has been counted whole, so it always fits.

    The message on the boundary loses its beginning, unless `by_message` drops all of it. The
    newest message is cut only if the request allows it.
    """
    messages = request.history
    starts = _message_starts(request)

    async def fits(candidate: ChatRequest) -> bool:
        return await count(candidate) <= limit

    def newest(number: int) -> ChatRequest:
        return request.with_history(messages[starts[-number] :] if number else ())

    if await fits(request):
        return request
    kept = await _most_that_fits(len(starts) - 1, lambda number: fits(newest(number)))
    if kept and by_message:
        return newest(kept)
    may_cut = kept or request.may_cut_newest
    if may_cut and starts and (boundary := messages[starts[-kept - 1]]).is_only_text:

        def with_tail(characters: int) -> ChatRequest:
            tail = Message(boundary.role, boundary.text[-characters:])
            return request.with_history((tail, *newest(kept).history))

        length = await _most_that_fits(len(boundary.text) - 1, lambda size: fits(with_tail(size)))
        if length:
            return with_tail(length)
    if kept:
        return newest(kept)
    raise PromptTooLong(
        f"The system text and the message do not fit in {limit} tokens; raise max_input_tokens."
    )


async def _most_that_fits(upper: int, fits: Callable[[int], Awaitable[bool]]) -> int:
    """By bisection, from 1 to `upper`; 0 if none does."""
    lower = 0
    while lower < upper:
        middle = (lower + upper + 1) // 2
        if await fits(middle):
            lower = middle
        else:
            upper = middle - 1
    return lower
