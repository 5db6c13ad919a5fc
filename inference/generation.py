"""Gets candidate replies to one prompt from one server."""

import json
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass

import aiohttp

from inference.api import all_or_none, target_of, with_accepted_layout
from inference.conversation import Conversation, Layout
from inference.dialects import rejected_fields, request_body, unsupported_fields
from inference.errors import ModelFailed, RequestRejected
from inference.events import Usage, read_completion
from inference.params import GenerationParams
from inference.prompts import Prompt, fit_prompt
from inference.recipes import ServedModel
from inference.stopping import StopFilter
from inference.transport import Budget, Target, post

# Room for each token's JSON envelope, keep-alive comments and reasoning that is not counted.
_BASE_BYTES = 4 * 2**20
_BYTES_PER_TOKEN = 1024
_CHARACTERS_PER_TOKEN = 256


@dataclass
class Candidate:
    stops: StopFilter
    text: str = ""
    reasoning: str = ""
    _spaces: str = ""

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
        self._model, self._params, self._n, self._budget = model, params, n, budget

    async def run(self, conversation: Conversation) -> "Generation":
        async for _ in self.stream(conversation):
            pass
        return self

    async def stream(self, conversation: Conversation) -> AsyncGenerator[str, None]:
        async with AsyncExitStack() as stack:

            async def start(layout: Layout) -> aiohttp.ClientResponse:
                self.prompt = await fit_prompt(self._model, conversation, layout, self._budget)
                return await self._open(stack)

            response = await with_accepted_layout(self._model.server, start)
            async for piece in await stack.enter_async_context(aclosing(self._read(response))):
                if piece:
                    yield piece

    @property
    def _target(self) -> Target:
        path = "/v1/completions" if isinstance(self.prompt, str) else "/v1/chat/completions"
        return target_of(self._model.server, path)

    async def _open(self, stack: AsyncExitStack) -> aiohttp.ClientResponse:
        server = self._model.server
        while True:
            body = request_body(server, self.prompt, self._params, self._n, self._budget)
            request = post(self._target, json.dumps(body).encode(), self._budget)
            try:
                return await stack.enter_async_context(request)
            except RequestRejected as refusal:
                if not (fields := rejected_fields(server, body, refusal.detail)):
                    raise
                unsupported_fields(server, self._params).update(fields)

    async def _read(self, response: aiohttp.ClientResponse) -> AsyncGenerator[str, None]:
        max_tokens = self._params.max_output_tokens
        max_bytes = _BASE_BYTES + _BYTES_PER_TOKEN * max_tokens * self._n
        async with aclosing(read_completion(response, self._target, max_bytes)) as events:
            async for event in events:
                if isinstance(event, Usage):
                    self.usage = event
                elif 0 <= event.index < self._n:
                    candidate = self._candidate(event.index)
                    candidate.reasoning += event.reasoning
                    shown = candidate.add(candidate.stops.feed(event.text))
                    if len(candidate.text) > _CHARACTERS_PER_TOKEN * max_tokens:
                        raise ModelFailed("The server sent far more than max_output_tokens.")
                    yield shown
                    if sum(each.stops.stopped for each in self.candidates.values()) == self._n:
                        break
        if not self.candidates:
            raise ModelFailed("The server's answer is not a completion.")
        for candidate in self.candidates.values():
            yield candidate.add(candidate.stops.flush())

    def _candidate(self, index: int) -> Candidate:
        if index not in self.candidates:
            self.candidates[index] = Candidate(StopFilter(self._params.stopping_words))
        return self.candidates[index]


async def generate_candidates(
    model: ServedModel, conversation: Conversation, budget: Budget
) -> list[Generation]:
    """`best_of` candidates in all: from one request if the server obliges, else from several."""
    params = model.params
    # Greedy candidates would all be the same, and vLLM refuses to make them.
    wanted = params.best_of if params.temperature > 0 else 1
    generations = []
    # llama.cpp refuses an `n` above its slots, but queues single requests.
    if model.server.dialect != "llama_cpp":
        generations.append(await Generation(model, params, wanted, budget).run(conversation))
    received = sum(len(generation.candidates) for generation in generations)
    return generations + await all_or_none(
        Generation(model, _reseeded(params, offset), 1, budget).run(conversation)
        for offset in range(received, wanted)
    )


def _reseeded(params: GenerationParams, offset: int) -> GenerationParams:
    if params.seed is None:
        return params
    return params.model_copy(update={"seed": params.seed + offset})
