"""OpenAI's answers: a whole completion, or its chunks as server-sent events."""

import json
import secrets
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from django.http import JsonResponse, StreamingHttpResponse

from arena.core.errors import Refusal
from arena.gateway.serving.errors import error_body
from inference.chat.events import Completion, ToolCall
from inference.chat.request import ChatRequest
from inference.prompts.fitting import estimate_prompt_tokens, estimate_tokens


class Tokens(NamedTuple):
    input_tokens: int
    output_tokens: int

    def as_usage(self) -> dict[str, int]:
        return {
            "prompt_tokens": self.input_tokens,
            "completion_tokens": self.output_tokens,
            "total_tokens": sum(self),
        }


def tokens_of(request: ChatRequest, replies: Sequence[Completion]) -> Tokens:
    """Estimated where a server gave no count."""
    read = written = 0
    for reply in replies:
        read += reply.usage.input_tokens or estimate_prompt_tokens(request.chat_messages())
        written += reply.usage.output_tokens or estimate_tokens(
            "".join([reply.reasoning, reply.text, *(c.arguments for c in reply.tool_calls)])
        )
    return Tokens(read, written)


def new_call_id() -> str:
    return f"call_{secrets.token_hex(12)}"


def with_own_ids(calls: Sequence[ToolCall]) -> list[ToolCall]:
    """The form of an id would tell its provider."""
    return [replace(call, id=new_call_id(), index=place) for place, call in enumerate(calls)]


def message_of(reply: Completion) -> dict[str, Any]:
    calls = [replace(call, id=call.id or new_call_id()).as_dict() for call in reply.tool_calls]
    content = reply.text or (None if calls else "")
    message = {"role": "assistant", "content": content, "refusal": None}
    return message | {"tool_calls": calls} if calls else message


def whole_response(
    completion_id: str, model: str, replies: Sequence[Completion], tokens: Tokens
) -> JsonResponse:
    choices = [
        {"index": i, "message": message_of(r), "logprobs": None, "finish_reason": r.finish_reason}
        for i, r in enumerate(replies)
    ]
    head = _head(completion_id, model, "chat.completion")
    return JsonResponse(head | {"choices": choices, "usage": tokens.as_usage()})


def stream_response(events: AsyncIterator[str]) -> StreamingHttpResponse:
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingHttpResponse(events, content_type="text/event-stream", headers=headers)


def error_event(refusal: Refusal) -> str:
    return f"data: {json.dumps(error_body(refusal))}\n\n"


class Chunks:
    """The events of one stream. What they all share is encoded once."""

    def __init__(self, completion_id: str, model: str, *, wants_usage: bool) -> None:
        self._head = _head(completion_id, model, "chat.completion.chunk")
        self._wants_usage = wants_usage
        shared = json.dumps(self._head | {"usage": None} if wants_usage else self._head)
        self._opening = f'data: {shared[:-1]}, "choices": [{{"logprobs": null, "index": '

    def start(self, index: int) -> str:
        return self._chunk(index, '{"role": "assistant", "content": ""}')

    def text(self, index: int, text: str) -> str:
        return self._chunk(index, f'{{"content": {json.dumps(text)}}}')

    def call(self, index: int, piece: ToolCall) -> str:
        """Only a call's first piece has an id."""
        function = {"name": piece.name, "arguments": piece.arguments}
        later = {"function": function if piece.name else {"arguments": piece.arguments}}
        call = {"index": piece.index} | (piece.as_dict() if piece.id else later)
        return self._chunk(index, json.dumps({"tool_calls": [call]}))

    def finish(self, replies: Sequence[Completion], tokens: Tokens) -> str:
        events = [self._chunk(i, "{}", json.dumps(r.finish_reason)) for i, r in enumerate(replies)]
        if self._wants_usage:
            usage = self._head | {"choices": [], "usage": tokens.as_usage()}
            events.append(f"data: {json.dumps(usage)}\n\n")
        return "".join([*events, "data: [DONE]\n\n"])

    def _chunk(self, index: int, delta: str, reason: str = "null") -> str:
        return f'{self._opening}{index}, "delta": {delta}, "finish_reason": {reason}}}]}}\n\n'


def _head(completion_id: str, model: str, kind: str) -> dict[str, Any]:
    return {"id": completion_id, "object": kind, "created": int(time.time()), "model": model}
