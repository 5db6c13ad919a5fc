import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from statistics import fmean, stdev
from typing import Any

from arena.evaluations.models import Item, Run
from arena.evaluations.running.model_calls import ModelCalls
from inference.chat.request import ChatRequest

Result = dict[str, Any]


class Unmeasurable(Exception):
    """This item can never have a result."""


class Disturbed(Exception):
    """Other work overlapped a timing. Its result is kept only if the run cannot wait."""

    def __init__(self, result: Result) -> None:
        self.result = result


class Measure(ABC):
    tolerated_failures = 0.5

    @abstractmethod
    async def measure(self, calls: ModelCalls, item: Item) -> Result: ...

    @abstractmethod
    def summarise(self, run: Run, items: Sequence[Item]) -> Result: ...

    def revisions(self, run: Run, items: Sequence[Item]) -> dict[Run, Result]:
        """The fields of its own and other runs' summaries that change once this run is done."""
        return {}

    def columns(self, summary: Result) -> Result:
        """The fields of the submission that a summary fills."""
        return {}


async def play(calls: ModelCalls, item: Item) -> ChatRequest:
    """The submission's side of an item's whole script."""
    submission, prompt = calls.run.submission, item.prompt
    assert submission is not None
    assert prompt is not None
    return prompt.chat(await calls.replies(submission, prompt, len(prompt.turns)))


def results_of(items: Iterable[Item]) -> list[Result]:
    return [item.result for item in items if item.result is not None]


def mean_and_error(values: Sequence[float]) -> tuple[float | None, float | None]:
    error = stdev(values) / math.sqrt(len(values)) if len(values) > 1 else None
    return fmean(values) if values else None, error


def order_agreement(results: Iterable[Result]) -> float | None:
    """How often swapping the replies left the verdict alone, among pairs judged both ways."""
    pairs = [result["shares"] for result in results if len(result["shares"]) == 2]
    return fmean(ahead == behind for ahead, behind in pairs) if pairs else None
