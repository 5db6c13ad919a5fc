"""Reads a completion, streamed as server-sent events or whole."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import Any

import aiohttp

from inference.api import expecting
from inference.errors import ModelFailed
from inference.transport import Target, error_text, parse_json, read_body, read_chunks
from inference.validation import storable

_MAX_EVENT_BYTES = 2**20
_LINGER_SECONDS = 0.25


@dataclass(slots=True)
class Delta:
    index: int
    text: str
    reasoning: str
    finished: bool


@dataclass(frozen=True)
class Usage:
    input_tokens: int | None = None
    output_tokens: int | None = None


async def read_completion(
    response: aiohttp.ClientResponse, target: Target, max_bytes: int
) -> AsyncGenerator[Delta | Usage, None]:
    if response.content_type == "application/json":
        for event in _parse(await read_body(response, max_bytes), target):
            yield event
        return
    finished: dict[int, bool] = {}
    done = False
    async with aclosing(_event_data(response, max_bytes)) as events:
        async for data in events:
            if data == b"[DONE]":
                done = True
                break
            for event in _parse(data, target):
                if isinstance(event, Delta):
                    finished[event.index] = event.finished or finished.get(event.index, False)
                yield event
    if not finished:
        raise ModelFailed("The server's answer is not a completion.")
    if not (done or all(finished.values())):
        raise ModelFailed("The server's reply was cut off.")
    # Only a response that was read to its end leaves a connection to reuse.
    with suppress(TimeoutError, aiohttp.ClientError):
        async with asyncio.timeout(_LINGER_SECONDS):
            await response.content.wait_eof()


async def _event_data(
    response: aiohttp.ClientResponse, max_bytes: int
) -> AsyncGenerator[bytes, None]:
    pending = b""
    data: list[bytes] = []
    async with aclosing(read_chunks(response, max_bytes)) as chunks:
        async for chunk in chunks:
            *lines, pending = (pending + chunk).split(b"\n")
            for line in lines:
                name, _, value = line.removeprefix(b"\xef\xbb\xbf").partition(b":")
                if name == b"data":
                    data.append(value.strip())
                elif name == b"error":  # Older llama.cpp servers.
                    data.append(b'{"error":' + value + b"}")
                elif not line.strip():
                    if any(data):
                        yield b"\n".join(data)
                    data = []
            if len(pending) > _MAX_EVENT_BYTES:
                raise ModelFailed(f"The server sent a line of over {_MAX_EVENT_BYTES:,} bytes.")
    if pending.startswith(b"data:"):
        data.append(pending.removeprefix(b"data:").strip())
    if any(data):
        yield b"\n".join(data)


def _parse(data: bytes, target: Target) -> list[Delta | Usage]:
    answer = parse_json(data)
    with expecting("a completion"):
        if answer.get("error") or answer.get("object") == "error":
            detail = target.redact(error_text(answer))[:300]
            raise ModelFailed(f"The server failed while replying: {detail}")
        events: list[Delta | Usage] = [_delta(choice) for choice in answer.get("choices") or ()]
        if usage := answer.get("usage"):
            counts = (usage.get("prompt_tokens"), usage.get("completion_tokens"))
            events.append(Usage(*(_count(count) for count in counts)))
        return events


def _delta(choice: dict[str, Any]) -> Delta:
    if choice.get("finish_reason") in ("error", "abort"):
        raise ModelFailed("The server gave up while replying.")
    message = choice.get("delta") or choice.get("message") or {}
    content = message.get("content") or message.get("refusal") or choice.get("text") or ""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    reasoning = message.get("reasoning_content") or message.get("reasoning") or ""
    index = int(choice.get("index") or 0)
    return Delta(index, storable(content), storable(reasoning), bool(choice.get("finish_reason")))


def _count(value: object) -> int | None:
    return value if isinstance(value, int) and 0 <= value < 2**31 else None
