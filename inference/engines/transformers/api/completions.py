"""`/v1/completions` and `/v1/chat/completions`."""

import asyncio
import contextlib
import json
import time
import uuid
from collections.abc import AsyncIterator, Callable
from typing import Any

from aiohttp import web

from inference.engines.transformers.api.schemas import (
    ChatBody,
    CompletionBody,
    GenerationBody,
    as_dicts,
)
from inference.engines.transformers.api.server import ServedModel, error_body
from inference.engines.transformers.decoding.engine import Delta, Engine, Generation
from inference.engines.transformers.decoding.sampling import Sampler, Sampling
from inference.engines.transformers.decoding.scheduler import Candidate, Request
from inference.engines.transformers.errors import RequestRefused
from inference.engines.transformers.text.reply_parts import END_THINK, THINK, Parts, ReplyParser
from inference.engines.transformers.text.reply_text import ReplyText

PROMPT_END_TOKENS = 12  # Enough to spell a tag that opens the reasoning.


class Completions:
    def __init__(self, served: ServedModel, engine: Engine, end_tokens: frozenset[int]) -> None:
        self._served = served
        self._engine = engine
        self._end_tokens = end_tokens

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/v1/completions", self.text), web.post("/v1/chat/completions", self.chat)]

    async def text(self, request: web.Request) -> web.StreamResponse:
        body = await self._served.read(request, CompletionBody)
        prompt = body.prompt
        if isinstance(prompt, str):
            prompt = await asyncio.to_thread(
                self._served.codec.encode, prompt, add_special_tokens=body.add_special_tokens
            )
        return await self._answer(request, body, prompt)

    async def chat(self, request: web.Request) -> web.StreamResponse:
        body = await self._served.read(request, ChatBody)
        body.max_tokens = body.max_completion_tokens or body.max_tokens
        effort = {"reasoning_effort": body.reasoning_effort} if body.reasoning_effort else {}
        prompt = await asyncio.to_thread(
            self._served.codec.encode_chat,
            as_dicts(body.messages),
            add_generation_prompt=body.add_generation_prompt,
            add_special_tokens=body.add_special_tokens,
            variables=effort | body.chat_template_kwargs,
            tools=body.offered_tools,
        )
        return await self._answer(request, body, prompt)

    async def _answer(
        self, request: web.Request, body: GenerationBody, prompt: list[int]
    ) -> web.StreamResponse:
        events: asyncio.Queue[Delta | RequestRefused] = asyncio.Queue()
        generation = self._prepare(body, self._fit(prompt, body), events)
        parsers = self._parsers(body, prompt) if isinstance(body, ChatBody) else []
        self._engine.submit(generation)
        answer = _Answer(body.model or self._served.name, body, generation, events, parsers)
        try:
            return await (answer.stream(request) if body.stream else answer.whole())
        finally:
            # aiohttp cancels this handler when the client goes away.
            generation.cancelled = True

    def _parsers(self, body: ChatBody, prompt: list[int]) -> list[ReplyParser]:
        codec = self._served.codec
        end = codec.decode(prompt[-PROMPT_END_TOKENS:], skip_special_tokens=False)
        asked = [message.content for message in body.messages if message.role != "assistant"]
        mentions_tags = any(THINK in text or END_THINK in text for text in asked)
        tools = body.offered_tools
        return [
            ReplyParser(
                codec.reply_format, prompt_end=end, tools=tools, mentions_tags=mentions_tags
            )
            for _ in range(body.n)
        ]

    def _fit(self, prompt: list[int], body: GenerationBody) -> list[int]:
        limit = self._served.max_length
        if keep := body.truncate_prompt_tokens:
            prompt = prompt[-(max(1, limit - (body.max_tokens or 1)) if keep == -1 else keep) :]
        if not prompt:
            raise RequestRefused("The prompt is empty.", param="prompt")
        if len(prompt) >= limit:
            raise RequestRefused(
                f"This model's maximum context length is {limit} tokens, "
                f"and the prompt alone has {len(prompt)}.",
                code="context_length_exceeded",
            )
        self._served.check_tokens(prompt, "prompt")
        return prompt

    def _prepare(
        self, body: GenerationBody, prompt: list[int], events: asyncio.Queue[Delta | RequestRefused]
    ) -> Generation:
        loop = asyncio.get_running_loop()

        def emit(event: Delta | RequestRefused) -> None:
            loop.call_soon_threadsafe(events.put_nowait, event)

        codec = self._served.codec
        sampling = Sampling(**body.model_dump(include=set(Sampling.__dataclass_fields__)))
        room = self._served.max_length - len(prompt)
        decode: Callable[[list[int]], str] = codec.decode
        context = prompt
        if isinstance(body, ChatBody):
            decode, context = codec.reply_decoder(with_tools=bool(body.offered_tools)), []
        # Special tokens never reach the text, so a stop word that spells one is matched by id.
        spelled = {codec.special_tokens[w] for w in body.stop if w in codec.special_tokens}
        candidates = [Candidate(index) for index in range(body.n)]
        adapter = self._served.adapter_for(body.model)
        return Generation(
            request=Request(prompt, candidates, body.priority, adapter=adapter),
            samplers=[Sampler(sampling, index, prompt) for index in range(body.n)],
            texts=[ReplyText(decode, body.stop, context) for _ in range(body.n)],
            max_tokens=min(body.max_tokens or room, room),
            stop_tokens=frozenset(spelled if body.ignore_eos else spelled | self._end_tokens),
            emit=emit,
        )


class _Answer:
    """Puts a generation's deltas into OpenAI's shapes."""

    def __init__(
        self,
        model_name: str,
        body: GenerationBody,
        generation: Generation,
        events: asyncio.Queue[Delta | RequestRefused],
        parsers: list[ReplyParser],
    ) -> None:
        self._parsers = parsers
        self._calls = [0] * body.n
        self._body = body
        self._generation = generation
        self._events = events
        self._is_chat = isinstance(body, ChatBody)
        chat_kind = "chat.completion.chunk" if body.stream else "chat.completion"
        self._head = {
            "id": f"{'chatcmpl' if self._is_chat else 'cmpl'}-{uuid.uuid4().hex}",
            "object": chat_kind if self._is_chat else "text_completion",
            "created": int(time.time()),
            "model": model_name,
        }

    async def whole(self) -> web.Response:
        replies, ends = [Parts() for _ in range(self._body.n)], {}
        async for delta in self._deltas():
            replies[delta.index].extend(self._parts(delta))
            ends[delta.index] = delta
        choices = [self._choice(ends[i], reply, is_first=True) for i, reply in enumerate(replies)]
        return web.json_response(self._head | {"choices": choices, "usage": self._usage()})

    async def stream(self, request: web.Request) -> web.StreamResponse:
        response = web.StreamResponse(
            headers={"Content-Type": "text/event-stream", "Cache-Control": "no-cache"}
        )
        with contextlib.suppress(ConnectionError):
            await response.prepare(request)
            async for chunk in self._chunks():
                await response.write(f"data: {json.dumps(chunk)}\n\n".encode())
            await response.write_eof(b"data: [DONE]\n\n")
        return response

    async def _chunks(self) -> AsyncIterator[dict[str, Any]]:
        begun: set[int] = set()
        try:
            async for delta in self._deltas():
                choice = self._choice(delta, self._parts(delta), is_first=delta.index not in begun)
                begun.add(delta.index)
                yield self._head | {"choices": [choice]}
        except RequestRefused as refusal:
            yield error_body(refusal)
            return
        if self._body.stream_options.include_usage:
            yield self._head | {"choices": [], "usage": self._usage()}

    async def _deltas(self) -> AsyncIterator[Delta]:
        unfinished = self._body.n
        while unfinished:
            event = await self._events.get()
            if isinstance(event, RequestRefused):
                raise event
            unfinished -= event.finish_reason is not None
            yield event

    def _parts(self, delta: Delta) -> Parts:
        if not isinstance(self._body, ChatBody):
            return Parts(delta.text)
        parts = self._parsers[delta.index].feed(delta.text, delta.finish_reason)
        before = self._calls[delta.index]
        if not self._body.parallel_tool_calls:
            del parts.tool_calls[1 - before :]
        if self._body.stream:
            for index, call in enumerate(parts.tool_calls, before):
                call["index"] = index
        self._calls[delta.index] += len(parts.tool_calls)
        return parts

    def _choice(self, delta: Delta, parts: Parts, *, is_first: bool) -> dict[str, Any]:
        has_called = delta.finish_reason == "stop" and self._calls[delta.index]
        finish_reason = "tool_calls" if has_called else delta.finish_reason
        choice = {"index": delta.index, "logprobs": None, "finish_reason": finish_reason}
        if not self._is_chat:
            return choice | {"text": parts.content}
        extras = {"reasoning_content": parts.reasoning, "tool_calls": parts.tool_calls}
        message: dict[str, Any] = {name: value for name, value in extras.items() if value}
        message["content"] = parts.content
        message |= {"role": "assistant"} if is_first else {}
        return choice | {"delta" if self._body.stream else "message": message}

    def _usage(self) -> dict[str, Any]:
        request = self._generation.request
        written = sum(len(candidate.tokens) for candidate in request.candidates)
        return {
            "prompt_tokens": len(request.prompt),
            "completion_tokens": written,
            "total_tokens": len(request.prompt) + written,
            "prompt_tokens_details": {"cached_tokens": self._generation.cached_tokens},
        }
