"""Reads a completion, streamed as server-sent events or whole."""

import asyncio
from codecs import BOM_UTF8
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import aiohttp

from inference.chat.api import expecting
from inference.chat.events import FinishReason, ReplyFiltered, ToolCall, Usage
from inference.chat.transport import Target, error_text, parse_json, read_body, too_much
from inference.errors import ModelBusy, ModelError, ModelFailed
from inference.http.streams import counted_stream, read_arrived, read_before
from inference.validation import storable

_MAX_LINE_BYTES = 2**20


class EventSplitter:
    """Finds each event's data, however the stream was cut into chunks."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._received = 0
        self._pending = b""
        self._data: list[bytes] = []

    def feed(self, chunk: bytes) -> list[bytes]:
        """The events that this chunk completes. An empty chunk is the end of the stream."""
        self._received += len(chunk)
        if self._received > self._max_bytes:
            raise too_much(self._max_bytes)
        *lines, self._pending = (self._pending + (chunk or b"\n\n")).split(b"\n")
        if len(self._pending) > _MAX_LINE_BYTES:
            raise ModelFailed(f"The server sent a line of over {_MAX_LINE_BYTES:,} bytes.")
        events = []
        for line in lines:
            if line.startswith(b"data:"):
                self._data.append(line[5:].strip())
            elif not line or line.isspace():
                if any(self._data):
                    events.append(b"\n".join(self._data))
                self._data.clear()
            elif (field := line.removeprefix(BOM_UTF8).partition(b":"))[0] == b"data":
                self._data.append(field[2].strip())
        return events


_DONE = b"[DONE]"
_LINGER_SECONDS = 0.25
# No reply costs more, and one wrong figure would spend a whole budget.
_DEAREST_USD = 1000
_EXPECTING_A_COMPLETION = expecting("a completion")
_CUT_AT_THE_LIMIT = ("length", "max_tokens", "model_length", "model_context_window_exceeded")
_GIVEN_UP = {"error", "abort", "insufficient_system_resource", "network_error"}
_GIVEN_UP |= {"function_call_filter", "malformed_function_call"}  # Gemini
_FILTERED = {"content_filter", "refusal", "sensitive"}
_FILTERED |= {"safety", "recitation", "prohibited_content", "blocklist", "spii"}  # Gemini


@dataclass(slots=True)
class Delta:
    index: int
    text: str
    reasoning: str
    tool_calls: list[ToolCall]
    finish_reason: FinishReason | None


async def read_completion(
    response: aiohttp.ClientResponse,
    target: Target,
    max_bytes: int,
    stall_seconds: float | None = None,
) -> AsyncGenerator[Delta | Usage, None]:
    """After the first token, a pause of `stall_seconds` fails it. Keep-alives are no tokens."""
    if response.content_type == "application/json":
        for event in _parse(await read_body(response, max_bytes), target):
            yield event
        return
    finished: dict[int, bool] = {}
    splitter, done, has_more, had_token = EventSplitter(max_bytes), False, True, False
    clock, stalls_at = asyncio.get_running_loop().time, None
    with counted_stream() as streams:
        while has_more and not done:
            # Only after a token, so that the first comes at once and keep-alives hide no stall.
            if is_batch := had_token and streams.are_many:
                await streams.next_batch()
            chunk = read_arrived(response) or await read_before(stalls_at, response)
            has_more, had_token, payloads = bool(chunk), False, splitter.feed(chunk)
            if done := _DONE in payloads:
                del payloads[payloads.index(_DONE) :]
            events, failure = _parse_all(payloads, target, joins=is_batch)
            for event in events:
                if isinstance(event, Delta):
                    finished[event.index] = finished.get(event.index) or bool(event.finish_reason)
                yield event
                if patience := _patience_after(event):
                    had_token = True
                    stalls_at = clock() + stall_seconds * patience if stall_seconds else None
            if failure:
                raise failure
    _require_whole(finished, done=done)
    # Only a response that was read to its end leaves a connection to reuse.
    with suppress(TimeoutError, aiohttp.ClientError):
        async with asyncio.timeout(_LINGER_SECONDS):
            await response.content.wait_eof()


def _patience_after(event: Delta | Usage) -> int:
    """In stalls; 0 for what is no progress. Some providers only sum up their reasoning at times."""
    if isinstance(event, Usage):
        return 0
    return 1 if event.text or event.tool_calls else 2 * bool(event.reasoning)


def _require_whole(finished: dict[int, bool], *, done: bool) -> None:
    if not finished:
        raise ModelFailed("The server's answer is not a completion.")
    if not (done or all(finished.values())):
        raise ModelFailed("The server's reply was cut off.")


def _parse_all(
    payloads: list[bytes], target: Target, *, joins: bool
) -> tuple[list[Delta | Usage], ModelError | None]:
    """The events up to the first failure. With `joins`, a run of tokens becomes one."""
    events: list[Delta | Usage] = []
    try:
        for data in payloads:
            for event in _parse(data, target):
                if not (joins and events and _append(events[-1], event)):
                    events.append(event)
    except ModelError as failure:
        return events, failure
    return events, None


def _append(last: Delta | Usage, event: Delta | Usage) -> bool:
    """Adds the event's tokens to the last one's, if that keeps everything in its order."""
    if not (isinstance(last, Delta) and isinstance(event, Delta) and last.index == event.index):
        return False
    if last.finish_reason or last.tool_calls or event.tool_calls or (last.text and event.reasoning):
        return False
    if "\n" in event.text:  # It may end a line of `</think>`, which undoes a stop just before it.
        return False
    last.text += event.text
    last.reasoning += event.reasoning
    last.finish_reason = event.finish_reason
    return True


def _parse(data: bytes, target: Target) -> list[Delta | Usage]:
    answer = parse_json(data)
    with _EXPECTING_A_COMPLETION:
        # Groq keeps a stream's usage, and why it broke off, in a field of its own.
        if groq := answer.get("x_groq"):
            answer |= {name: answer.get(name) or groq.get(name) for name in ("error", "usage")}
        if answer.get("error") or answer.get("object") == "error":
            detail = target.redact(error_text(answer))[:300]
            error = answer.get("error")
            is_limited = isinstance(error, dict) and str(error.get("code")) == "429"
            failure = ModelBusy if is_limited else ModelFailed
            raise failure(f"The server failed while replying: {detail}")
        events: list[Delta | Usage] = [_delta(choice) for choice in answer.get("choices") or ()]
        if usage := answer.get("usage"):
            events.append(_usage(usage))
        return events


def _usage(usage: dict[str, Any]) -> Usage:
    read, written, total = (
        _count(usage.get(f"{n}_tokens")) for n in ("prompt", "completion", "total")
    )
    # Gemini bills its reasoning as output, and counts it only in the total.
    if read is not None and total and total - read > (written or 0):
        written = total - read
    return Usage(read, written, _cost(usage.get("cost")))


def _delta(choice: dict[str, Any]) -> Delta:
    finish_reason = _finish_reason(reason) if (reason := choice.get("finish_reason")) else None
    message = choice.get("delta") or choice.get("message") or {}
    content = message.get("content") or message.get("refusal") or choice.get("text") or ""
    reasoning = message.get("reasoning_content") or message.get("reasoning") or ""
    if isinstance(content, list):
        reasoning += "".join(map(_thought_in, content))
        content = _text_in(content)
    calls = message.get("tool_calls")
    return Delta(
        int(choice.get("index") or 0),
        storable(content),
        reasoning and storable(reasoning),
        [_tool_call(*each) for each in enumerate(calls)] if calls else [],
        finish_reason,
    )


def _finish_reason(given: object) -> FinishReason:
    # Gemini adds its cause, as in "content_filter: RECITATION".
    reason = str(given).partition(":")[0].lower()
    if reason in _GIVEN_UP:
        raise ModelFailed(f"The server gave up while replying ({reason}).")
    if reason in _FILTERED:
        raise ReplyFiltered("The provider's content filter stopped the reply.")
    return "length" if reason in _CUT_AT_THE_LIMIT else "stop"


def _text_in(parts: list[dict[str, Any]]) -> str:
    return "".join(part["text"] for part in parts if part.get("type") == "text")


def _thought_in(part: dict[str, Any]) -> str:
    if part.get("type") not in ("thinking", "reasoning"):
        return ""
    thought = part.get(part["type"]) or part.get("text") or ""
    return _text_in(thought) if isinstance(thought, list) else thought


def _tool_call(position: int, call: dict[str, Any]) -> ToolCall:
    function = call.get("function") or {}
    return ToolCall(
        id=storable(call.get("id") or ""),
        name=storable(function.get("name") or ""),
        arguments=storable(function.get("arguments") or ""),
        index=position if call.get("index") is None else int(call["index"]),
    )


def _cost(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 <= value <= _DEAREST_USD else None


def _count(value: object) -> int | None:
    return value if isinstance(value, int) and 0 <= value < 2**31 else None
