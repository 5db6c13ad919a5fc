"""Reads a completion, streamed as server-sent events or whole."""

import asyncio
import math
from codecs import BOM_UTF8
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import aiohttp

from inference.chat.api import expecting
from inference.chat.events import FinishReason, ToolCall, Usage
from inference.chat.transport import Target, error_text, parse_json, read_body, too_much
from inference.errors import ModelFailed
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
            if not line or line.isspace():
                if any(self._data):
                    events.append(b"\n".join(self._data))
                self._data.clear()
                continue
            name, _, value = line.removeprefix(BOM_UTF8).partition(b":")
            if name == b"data":
                self._data.append(value.strip())
        return events


_LINGER_SECONDS = 0.25
_EXPECTING_A_COMPLETION = expecting("a completion")
_CUT_AT_THE_LIMIT = ("length", "max_tokens", "model_length")


@dataclass(slots=True)
class Delta:
    index: int
    text: str
    reasoning: str
    tool_calls: list[ToolCall]
    finish_reason: FinishReason | None


async def read_completion(
    response: aiohttp.ClientResponse, target: Target, max_bytes: int
) -> AsyncGenerator[Delta | Usage, None]:
    if response.content_type == "application/json":
        for event in _parse(await read_body(response, max_bytes), target):
            yield event
        return
    finished: dict[int, bool] = {}
    splitter, done, has_more = EventSplitter(max_bytes), False, True
    while has_more and not done:
        chunk = await response.content.readany()
        has_more = bool(chunk)
        for data in splitter.feed(chunk):
            if done := data == b"[DONE]":
                break
            for event in _parse(data, target):
                if isinstance(event, Delta):
                    finished[event.index] = finished.get(event.index) or bool(event.finish_reason)
                yield event
    _require_whole(finished, done=done)
    # Only a response that was read to its end leaves a connection to reuse.
    with suppress(TimeoutError, aiohttp.ClientError):
        async with asyncio.timeout(_LINGER_SECONDS):
            await response.content.wait_eof()


def _require_whole(finished: dict[int, bool], *, done: bool) -> None:
    if not finished:
        raise ModelFailed("The server's answer is not a completion.")
    if not (done or all(finished.values())):
        raise ModelFailed("The server's reply was cut off.")


def _parse(data: bytes, target: Target) -> list[Delta | Usage]:
    answer = parse_json(data)
    with _EXPECTING_A_COMPLETION:
        if answer.get("error") or answer.get("object") == "error":
            detail = target.redact(error_text(answer))[:300]
            raise ModelFailed(f"The server failed while replying: {detail}")
        events: list[Delta | Usage] = [_delta(choice) for choice in answer.get("choices") or ()]
        if usage := answer.get("usage"):
            read, written = usage.get("prompt_tokens"), usage.get("completion_tokens")
            events.append(Usage(_count(read), _count(written), _cost(usage.get("cost"))))
        return events


def _delta(choice: dict[str, Any]) -> Delta:
    reason = choice.get("finish_reason")
    if reason in ("error", "abort"):
        raise ModelFailed("The server gave up while replying.")
    message = choice.get("delta") or choice.get("message") or {}
    content = message.get("content") or message.get("refusal") or choice.get("text") or ""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    reasoning = message.get("reasoning_content") or message.get("reasoning") or ""
    calls = message.get("tool_calls")
    return Delta(
        int(choice.get("index") or 0),
        storable(content),
        reasoning and storable(reasoning),
        [_tool_call(*each) for each in enumerate(calls)] if calls else [],
        ("length" if reason in _CUT_AT_THE_LIMIT else "stop") if reason else None,
    )


def _tool_call(position: int, call: dict[str, Any]) -> ToolCall:
    function = call.get("function") or {}
    return ToolCall(
        id=storable(call.get("id") or ""),
        name=storable(function.get("name") or ""),
        arguments=storable(function.get("arguments") or ""),
        index=position if call.get("index") is None else int(call["index"]),
    )


def _cost(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 <= value < math.inf else None


def _count(value: object) -> int | None:
    return value if isinstance(value, int) and 0 <= value < 2**31 else None
