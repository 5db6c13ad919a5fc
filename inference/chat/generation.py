"""Gets candidate replies to one prompt from one server."""

import json
from collections.abc import AsyncGenerator, Sequence
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass, field

import aiohttp

from inference.chat.api import all_or_none, target_of, with_accepted_layout
from inference.chat.completions import Delta, read_completion
from inference.chat.events import Event, FinishReason, Reasoning, Text, ToolCall, Usage
from inference.chat.params import GenerationParams
from inference.chat.quirks import rejected_fields, request_body, unsupported_fields
from inference.chat.recipes import ServedModel
from inference.chat.request import ChatRequest, Layout, Prompt
from inference.chat.transport import Budget, Target, post
from inference.errors import ModelFailed, RequestRejected
from inference.prompts.fitting import fit_prompt

# Room for each token's JSON envelope, keep-alive comments and reasoning that is not counted.
_BASE_BYTES = 4 * 2**20
_BYTES_PER_TOKEN = 1024
_CHARACTERS_PER_TOKEN = 256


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


@dataclass
class Candidate:
    stops: StopFilter
    text: str = ""
    reasoning: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)
    is_cut: bool = False
    _spaces: str = ""

    @property
    def finish_reason(self) -> FinishReason:
        if self.is_cut and not self.stops.stopped:
            return "length"
        return "tool_calls" if self.tool_calls else "stop"

    def events(self) -> list[Event]:
        return _events(self.reasoning, self.text, self.tool_calls)

    def add(self, piece: str) -> str:
        """Returns what may be shown. Space around a reply would betray its formatter."""
        pending = self._spaces + piece if self.text else piece.lstrip()
        shown = pending.rstrip()
        self._spaces = pending[len(shown) :]
        self.text += shown
        return shown


class Generation:
    """One request for `n` candidates. The attributes fill in while `stream` is consumed."""

    def __init__(
        self, model: ServedModel, params: GenerationParams, n: int, budget: Budget
    ) -> None:
        self.prompt: Prompt = ""
        self.candidates: dict[int, Candidate] = {}
        self.usage = Usage()
        self._stopped: set[int] = set()
        self._model, self._params, self._n, self._budget = model, params, n, budget

    async def run(self, request: ChatRequest) -> "Generation":
        async for _ in self.stream(request):
            pass
        return self

    async def stream(self, request: ChatRequest) -> AsyncGenerator[Event, None]:
        async with AsyncExitStack() as stack:

            async def start(layout: Layout) -> aiohttp.ClientResponse:
                self.prompt = await fit_prompt(self._model, request, layout, self._budget)
                return await self._open(stack, request)

            response = await with_accepted_layout(self._model.server, start)
            max_bytes = _BASE_BYTES + _BYTES_PER_TOKEN * self._params.max_output_tokens * self._n
            events = read_completion(response, self._target, max_bytes)
            async for event in await stack.enter_async_context(aclosing(events)):
                if isinstance(event, Usage):
                    self.usage = event
                else:
                    for shown in self._take(event):
                        yield shown
                if len(self._stopped) == self._n:
                    break
        if not self.candidates:
            raise ModelFailed("The server's answer is not a completion.")
        for candidate in self.candidates.values():
            if piece := candidate.add(candidate.stops.flush()):
                yield Text(piece)

    @property
    def _target(self) -> Target:
        path = "/v1/completions" if isinstance(self.prompt, str) else "/v1/chat/completions"
        return target_of(self._model.server, path)

    async def _open(self, stack: AsyncExitStack, request: ChatRequest) -> aiohttp.ClientResponse:
        server = self._model.server
        while True:
            body = request_body(server, self.prompt, self._params, self._n, self._budget)
            sending = post(self._target, json.dumps(body | request.options).encode(), self._budget)
            try:
                return await stack.enter_async_context(sending)
            except RequestRejected as refusal:
                if not (fields := rejected_fields(server, body, refusal.detail)):
                    raise
                unsupported_fields(server, self._params).update(fields)

    def _take(self, delta: Delta) -> list[Event]:
        """Returns what may be shown of it."""
        candidate = self.candidates.get(delta.index)
        if candidate is None:
            if not 0 <= delta.index < self._n:
                return []
            candidate = Candidate(StopFilter(self._params.stopping_words))
            self.candidates[delta.index] = candidate
        candidate.reasoning += delta.reasoning
        candidate.tool_calls += delta.tool_calls
        candidate.is_cut |= delta.finish_reason == "length"
        shown = candidate.add(candidate.stops.feed(delta.text))
        if len(candidate.text) > _CHARACTERS_PER_TOKEN * self._params.max_output_tokens:
            raise ModelFailed("The server sent far more than max_output_tokens.")
        if candidate.stops.stopped:
            self._stopped.add(delta.index)
        return _events(delta.reasoning, shown, delta.tool_calls)


def _events(reasoning: str, text: str, tool_calls: list[ToolCall]) -> list[Event]:
    events: list[Event] = [Reasoning(reasoning)] if reasoning else []
    if text:
        events.append(Text(text))
    events += tool_calls
    return events


async def generate_candidates(
    model: ServedModel, request: ChatRequest, budget: Budget
) -> list[Generation]:
    """`best_of` candidates in all: from one request if the server obliges, else from several."""
    params = model.params
    # Greedy candidates would all be the same, and vLLM refuses to make them.
    wanted = params.best_of if params.temperature > 0 else 1
    generations = []
    # llama.cpp refuses an `n` above its slots, but queues single requests.
    if model.server.dialect != "llama_cpp":
        generations.append(await Generation(model, params, wanted, budget).run(request))
    received = sum(len(generation.candidates) for generation in generations)
    return generations + await all_or_none(
        Generation(model, _reseeded(params, offset), 1, budget).run(request)
        for offset in range(received, wanted)
    )


def _reseeded(params: GenerationParams, offset: int) -> GenerationParams:
    if params.seed is None:
        return params
    return params.model_copy(update={"seed": params.seed + offset})
