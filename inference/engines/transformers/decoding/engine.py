"""The loop that schedules, runs the model and hands out text, on a thread of its own."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import torch

from inference.engines.transformers.decoding.sampling import Sampler
from inference.engines.transformers.decoding.scheduler import Candidate, Request, Scheduler, Work
from inference.engines.transformers.errors import RequestRefused, first_line
from inference.engines.transformers.text.reply_text import ReplyText
from inference.engines.transformers.weights.gpu import raise_if_fatal

logger = logging.getLogger(__name__)


class Runner(Protocol):
    prefill_tokens: int | None

    def begin(self, request: Request) -> int:
        """Makes room for a request, and returns how many prompt tokens it already knows."""

    def run(self, batch: list[Work]) -> list[torch.Tensor]:
        """The float32 logits, on the CPU, of each candidate of each piece of work in turn."""

    def end(self, request: Request, *, reusable: bool) -> None: ...


@dataclass(frozen=True)
class Delta:
    index: int
    text: str
    finish_reason: str | None


@dataclass(eq=False)
class Generation:
    """A request, and what turns its logits into text. The lists have an item per candidate."""

    request: Request
    samplers: list[Sampler]
    texts: list[ReplyText]
    max_tokens: int
    stop_tokens: frozenset[int]
    # Called on the engine's thread. A refusal is the last thing it gets.
    emit: Callable[[Delta | RequestRefused], None]
    cached_tokens: int | None = field(default=None, init=False)
    cancelled: bool = field(default=False, init=False)

    def advance(self, candidate: Candidate, logits: torch.Tensor) -> None:
        token = self.samplers[candidate.index].draw(logits)
        candidate.tokens.append(token)
        text = self.texts[candidate.index]
        piece = "" if token in self.stop_tokens else text.add(token)
        reason = None
        if token in self.stop_tokens or text.stopped:
            reason = "stop"
        elif len(candidate.tokens) >= self.max_tokens:
            reason = "length"
        if reason:
            candidate.finished = True
            piece += text.finish()
        if piece or reason:
            self.emit(Delta(candidate.index, piece, reason))


class Engine:
    def __init__(self, runner: Runner, *, max_batch_size: int, max_queue: int) -> None:
        self._runner = runner
        self._scheduler = Scheduler(
            max_batch_size=max_batch_size, max_queue=max_queue, prefill_tokens=runner.prefill_tokens
        )
        self._generations: dict[Request, Generation] = {}
        # Guards the scheduler and `_generations`. Never held while the model runs.
        self._changed = threading.Condition()

    @property
    def busy(self) -> bool:
        return bool(self._generations)

    def submit(self, generation: Generation) -> None:
        with self._changed:
            self._scheduler.add(generation.request)
            self._generations[generation.request] = generation
            self._changed.notify()

    def wait_for_work(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.busy)

    @torch.inference_mode()
    def step(self) -> None:
        self._drop_ended()
        with self._changed:
            running = self._scheduler.running()
        for request in running:
            self._begin(self._generations[request])
        with self._changed:
            batch = self._scheduler.schedule()
        # One that arrived, or failed, since the running were begun waits for the next step.
        batch = [work for work in batch if self._ready(work.request)]
        if batch:
            self._run(batch)
        self._drop_ended()

    def _ready(self, request: Request) -> bool:
        generation = self._generations[request]
        return generation.cached_tokens is not None and not generation.cancelled

    def _begin(self, generation: Generation) -> None:
        if generation.cached_tokens is None:
            try:
                known = self._runner.begin(generation.request)
            except Exception as error:
                self._fail([generation.request], error)
            else:
                generation.cached_tokens = generation.request.prefilled = known

    def _run(self, batch: list[Work]) -> None:
        try:
            rows = iter(self._runner.run(batch))
        except Exception as error:  # Out of memory, say: this batch fails and the server lives.
            self._fail([work.request for work in batch], error)
            return
        for work in batch:
            if work.is_prefill:
                work.request.prefilled += len(work.tokens)
            try:
                for candidate, logits in [(c, next(rows)) for c in work.candidates]:
                    self._generations[work.request].advance(candidate, logits)
            except Exception as error:
                self._fail([work.request], error)

    def _fail(self, requests: list[Request], error: Exception) -> None:
        logger.error("Generation failed", exc_info=error)
        for request in requests:
            self._runner.end(request, reusable=False)
            generation = self._generations[request]
            generation.cancelled = True
            generation.emit(RequestRefused(f"The model failed: {first_line(error)}.", status=500))
        raise_if_fatal(error)

    def _drop_ended(self) -> None:
        with self._changed:
            ended = [r for r, g in self._generations.items() if g.cancelled or not r.unfinished]
            for request in ended:
                self._scheduler.remove(request)
                del self._generations[request]
        for request in ended:
            self._runner.end(request, reusable=True)
