"""Gets candidate replies to one prompt from one server."""

import json
from collections.abc import AsyncGenerator, Sequence
from contextlib import AsyncExitStack, aclosing
from dataclasses import replace
from functools import partial

import aiohttp

from inference.chat.api import all_or_none, target_of, with_accepted_layout
from inference.chat.completions import Delta, read_completion
from inference.chat.events import Event, FinishReason, Reasoning, Retraction, Text, ToolCall, Usage
from inference.chat.params import GenerationParams
from inference.chat.quirks import rejected_fields, request_body, unsupported_fields
from inference.chat.reasoning import ReasoningSplitter
from inference.chat.recipes import ServedModel
from inference.chat.request import ChatRequest, Layout
from inference.chat.transport import Budget, Target, post
from inference.errors import ModelFailed, RequestRejected
from inference.prompts.fitting import Fitted, fit_prompt, refuses_length, shorter_limit
from inference.providers.metering import settle
from inference.providers.presets import OTHER, PRESETS

# Room for each token's JSON envelope, keep-alive comments and reasoning that is not counted.
_BASE_BYTES = 4 * 2**20
_BYTES_PER_TOKEN = 1024
_CHARACTERS_PER_TOKEN = 256
_UNLIMITED_TOKENS = 65_536


class StopFilter:
    """Passes text on up to the first stopping word to be completed, however it was chunked.

    Servers may ignore stopping words, or take only a few.
    """

    def __init__(self, words: Sequence[str]) -> None:
        self.stopped = False
        self._words = words
        self._beginnings = {word[:size] for word in words for size in range(1, len(word))}
        self._longest = max(map(len, self._beginnings), default=0)
        self._held = ""

    def feed(self, piece: str) -> str:
        if self.stopped:
            return ""
        if not self._words:
            return piece
        text = self._held + piece
        found = [(at + len(word), at) for word in self._words if (at := text.find(word)) >= 0]
        if found:
            self.stopped, self._held = True, ""
            return text[: min(found)[1]]
        starts = range(max(len(text) - self._longest, 0), len(text))
        cut = next((start for start in starts if text[start:] in self._beginnings), len(text))
        self._held = text[cut:]
        return text[:cut]

    def flush(self) -> str:
        held, self._held = self._held, ""
        return held


class Candidate:
    """One reply as it arrives: first its reasoning is split off, then it is cut at a stop."""

    def __init__(self, splitter: ReasoningSplitter, stopping_words: Sequence[str] = ()) -> None:
        self.text = self.reasoning = ""
        self.tool_calls: list[ToolCall] = []
        self.is_cut = self.was_retracted = False
        self.stops = StopFilter(stopping_words)
        self._splitter, self._stopping_words = splitter, stopping_words
        self._spaces = ""

    @property
    def finish_reason(self) -> FinishReason:
        if self.is_cut and not self.stops.stopped:
            return "length"
        return "tool_calls" if self.tool_calls else "stop"

    def events(self) -> list[Event]:
        """All of it at once."""
        events: list[Event] = [Retraction()] if self.was_retracted else []
        events += [Reasoning(self.reasoning)] if self.reasoning else []
        events += [Text(self.text)] if self.text else []
        return [*events, *self.tool_calls]

    def take(self, delta: Delta) -> list[Event]:
        """Returns what may be shown of it."""
        self.is_cut |= delta.finish_reason == "length"
        self.tool_calls += delta.tool_calls
        pieces = self._splitter.feed(delta.text, reasoning=delta.reasoning)
        return [*self._add(pieces), *delta.tool_calls]

    def finish(self) -> list[Event]:
        events = self._add(self._splitter.flush(is_cut=self.is_cut))
        return events + self._show(self.stops.flush())

    def _add(self, pieces: Sequence[Event]) -> list[Event]:
        events: list[Event] = []
        for piece in pieces:
            if isinstance(piece, Text):
                events += self._show(self.stops.feed(piece.text))
                continue
            if isinstance(piece, Reasoning):
                self.reasoning += piece.text
            else:
                self.text, self.was_retracted = "", True
                self.stops = StopFilter(self._stopping_words)
            events.append(piece)
        return events

    def _show(self, piece: str) -> list[Event]:
        """Space around a reply would betray its formatter."""
        pending = self._spaces + piece if self.text else piece.lstrip()
        shown = pending.rstrip()
        self._spaces = pending[len(shown) :]
        self.text += shown
        return [Text(shown)] if shown else []


class Generation:
    """One request for `n` candidates. The attributes fill in while `stream` is consumed."""

    def __init__(
        self,
        model: ServedModel,
        params: GenerationParams,
        n: int,
        budget: Budget,
        stall_seconds: float | None = None,
    ) -> None:
        self.fitted = Fitted("", dropped_history=False)
        self.candidates: dict[int, Candidate] = {}
        self.usage = Usage()
        self._was_accepted = False
        self._stopped: set[int] = set()
        self._model, self._params, self._n, self._budget = model, params, n, budget
        self._stall_seconds = stall_seconds
        self._most_tokens = params.max_output_tokens or _UNLIMITED_TOKENS

    async def run(self, request: ChatRequest) -> "Generation":
        async for _ in self.stream(request):
            pass
        return self

    async def stream(self, request: ChatRequest) -> AsyncGenerator[Event, None]:
        if account := self._model.server.account:
            await account.require_budget()
        async with AsyncExitStack() as stack:
            # It runs last, once the connection is closed, however the reply ended.
            stack.push_async_callback(self._settle)
            start = partial(self._start, stack, request)
            response = await with_accepted_layout(self._model.server, start)
            self._was_accepted = True
            max_bytes = _BASE_BYTES + _BYTES_PER_TOKEN * self._most_tokens * self._n
            events = read_completion(response, self._target, max_bytes, self._stall_seconds)
            async for event in await stack.enter_async_context(aclosing(events)):
                if isinstance(event, Usage):
                    self.usage = event
                else:
                    for shown in self._take(event, request):
                        yield shown
                if len(self._stopped) == self._n:
                    break
        if not self.candidates:
            raise ModelFailed("The server's answer is not a completion.")
        for candidate in self.candidates.values():
            for shown in candidate.finish():
                yield shown

    async def _settle(self) -> None:
        if self._was_accepted:
            written = "".join(each.reasoning + each.text for each in self.candidates.values())
            await settle(self._model.server, self.usage, self.fitted.prompt, written)

    @property
    def _target(self) -> Target:
        path = "/v1/completions" if isinstance(self.fitted.prompt, str) else "/v1/chat/completions"
        return replace(target_of(self._model.server, path), private=self._params.private_texts())

    async def _start(
        self, stack: AsyncExitStack, request: ChatRequest, layout: Layout
    ) -> aiohttp.ClientResponse:
        """An endpoint tells its context only by refusing, and then gets less of the history."""
        limit = self._params.max_input_tokens
        while True:
            self.fitted = await fit_prompt(self._model, request, layout, self._budget, limit=limit)
            try:
                return await self._open(stack, request)
            except RequestRejected as refusal:
                if not refuses_length(refusal, self.fitted.prompt):
                    raise
                limit = shorter_limit(self._model, request, self.fitted, limit)

    async def _open(self, stack: AsyncExitStack, request: ChatRequest) -> aiohttp.ClientResponse:
        server = self._model.server
        while True:
            body = request_body(server, self.fitted.prompt, self._params, self._n, self._budget)
            sending = post(self._target, json.dumps(body | request.options).encode(), self._budget)
            try:
                return await stack.enter_async_context(sending)
            except RequestRejected as refusal:
                if not (fields := rejected_fields(server, body, refusal.detail)):
                    raise
                unsupported_fields(server, self._params).update(fields)

    def _take(self, delta: Delta, request: ChatRequest) -> list[Event]:
        candidate = self.candidates.get(delta.index)
        if candidate is None:
            if not 0 <= delta.index < self._n:
                return []
            splitter = ReasoningSplitter.answering(
                request,
                starts_in_reasoning=self._model.starts_in_reasoning,
                tag=PRESETS.get(self._model.server.preset, OTHER).thinking_tag,
            )
            candidate = Candidate(splitter, self._params.stopping_words)
            self.candidates[delta.index] = candidate
        events = candidate.take(delta)
        if len(candidate.text) > _CHARACTERS_PER_TOKEN * self._most_tokens:
            raise ModelFailed("The server sent far more than max_output_tokens.")
        if candidate.stops.stopped:
            self._stopped.add(delta.index)
        return events


async def generate_candidates(
    model: ServedModel, request: ChatRequest, budget: Budget, stall_seconds: float | None
) -> list[Generation]:
    """`best_of` candidates in all: from one request if the server obliges, else from several."""
    params = model.params
    # Greedy candidates would all be the same, and vLLM refuses to make them.
    wanted = params.best_of if params.temperature > 0 else 1
    generations = []
    # llama.cpp refuses an `n` above its slots, but queues single requests.
    if model.server.dialect != "llama_cpp":
        generations.append(
            await Generation(model, params, wanted, budget, stall_seconds).run(request)
        )
    received = sum(len(generation.candidates) for generation in generations)
    return generations + await all_or_none(
        Generation(model, _reseeded(params, offset), 1, budget, stall_seconds).run(request)
        for offset in range(received, wanted)
    )


def _reseeded(params: GenerationParams, offset: int) -> GenerationParams:
    if params.seed is None:
        return params
    return params.model_copy(update={"seed": params.seed + offset})
