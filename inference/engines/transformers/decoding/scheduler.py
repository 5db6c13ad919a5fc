"""Decides which tokens go through the model at each step. Touches no tensors."""

import bisect
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from inference.engines.transformers.errors import QueueFull

if TYPE_CHECKING:
    from inference.engines.transformers.weights.lora import Adapter

# Less urgent requests join one step in this many, with a short stretch of prompt, so that they
# cost a live reply little and still finish on a server that is never idle.
BACKGROUND_PERIOD = 4
BACKGROUND_PREFILL_TOKENS = 16


@dataclass(eq=False)
class Candidate:
    index: int
    tokens: list[int] = field(default_factory=list)
    finished: bool = False


@dataclass(eq=False)
class Request:
    prompt: list[int]
    candidates: list[Candidate]
    priority: int = 0
    prefilled: int = 0
    adapter: "Adapter | None" = None

    @property
    def unfinished(self) -> list[Candidate]:
        return [candidate for candidate in self.candidates if not candidate.finished]


@dataclass(frozen=True)
class Work:
    """One request's share of a step: a stretch of its prompt, or one token of each candidate."""

    request: Request
    tokens: list[int]
    positions: list[int]
    is_prefill: bool
    # Those that get a new token from this step. Empty until the prompt's last stretch.
    candidates: list[Candidate]


class Scheduler:
    """Continuous batching by priority (lower first), then by arrival. Not thread-safe."""

    def __init__(self, *, max_batch_size: int, max_queue: int, prefill_tokens: int | None) -> None:
        """`prefill_tokens` bounds a step's prompt tokens; None means prompts cannot be split."""
        self.max_batch_size = max_batch_size
        self.max_queue = max_queue
        self.prefill_tokens = prefill_tokens
        self.requests: list[Request] = []
        self._steps = 0

    def add(self, request: Request) -> None:
        # Only requests that would go first count, so background work cannot lock a battle out.
        place = bisect.bisect_right(self.requests, request.priority, key=lambda r: r.priority)
        line = [*self.requests[:place], request]
        if len(line) - len(self._fitting_the_batch(line)) > self.max_queue:
            raise QueueFull
        self.requests.insert(place, request)

    def remove(self, request: Request) -> None:
        self.requests.remove(request)

    def running(self) -> list[Request]:
        return self._fitting_the_batch(self.requests)

    def schedule(self) -> list[Work]:
        self._steps += 1
        running = self.running()
        urgent = [request for request in running if request.priority == running[0].priority]
        batch = self._plan(urgent, self.prefill_tokens)
        if self._steps % BACKGROUND_PERIOD == 0 and not any(work.is_prefill for work in batch):
            budget = BACKGROUND_PREFILL_TOKENS if self.prefill_tokens else 0
            batch += self._plan(running[len(urgent) :], budget)
        return batch

    def _fitting_the_batch(self, line: list[Request]) -> list[Request]:
        """The head of the line that fits the batch. The first always does, however wide."""
        batch_size = 0
        for place, request in enumerate(line):
            batch_size += len(request.unfinished)
            if place and batch_size > self.max_batch_size:
                return line[:place]
        return list(line)

    def _plan(self, requests: list[Request], budget: int | None) -> list[Work]:
        batch = []
        for request in requests:
            remaining = len(request.prompt) - request.prefilled
            if not remaining:
                batch.append(_decode(request))
            elif budget != 0:
                count = remaining if budget is None else min(remaining, budget)
                batch.append(_prefill(request, count))
                budget = 0 if budget is None else budget - count
        return batch


def _prefill(request: Request, count: int) -> Work:
    start, end = request.prefilled, request.prefilled + count
    candidates = request.unfinished if end == len(request.prompt) else []
    return Work(request, request.prompt[start:end], list(range(start, end)), True, candidates)


def _decode(request: Request) -> Work:
    candidates = request.unfinished
    tokens = [candidate.tokens[-1] for candidate in candidates]
    positions = [len(request.prompt) + len(candidate.tokens) - 1 for candidate in candidates]
    return Work(request, tokens, positions, False, candidates)
