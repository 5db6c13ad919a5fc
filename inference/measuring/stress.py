"""A few real requests that show whether a new deployment answers, and how fast."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from inference.chat.client import stream_reply
from inference.chat.events import NoAnswer, collect
from inference.chat.quirks import dropped_parameters
from inference.chat.recipes import Guard, Recipe, Scorer, ServedModel
from inference.errors import ModelError, ReplyBlocked
from inference.prompts.personas import SAMPLE_REQUEST
from inference.scoring.guards import unsafe_probabilities
from inference.scoring.rewards import score_replies

REQUESTS = 5
PERCENTILES = (5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 99)
_SAMPLE_REPLIES = ("Eleven winters, and I would not trade one of them.",)


@dataclass(frozen=True)
class StressCheck:
    latencies: tuple[float, ...]
    errors: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    never_answers: bool = False
    starts_in_reasoning: bool = False

    @property
    def requests(self) -> int:
        return len(self.latencies) + self.failed

    @property
    def failed(self) -> int:
        return len(self.errors)

    def as_dict(self) -> dict[str, Any]:
        """Seconds, over the requests that succeeded."""
        values = np.percentile(self.latencies, PERCENTILES).tolist() if self.latencies else []
        return {
            "requests": self.requests,
            "failed": self.failed,
            "mean": float(np.mean(self.latencies)) if self.latencies else None,
            "percentiles": dict(zip(map(str, PERCENTILES), values, strict=False)),
        } | ({"starts_in_reasoning": True} if self.starts_in_reasoning else {})


async def stress_check(
    subject: Recipe | Scorer | Guard, *, timeout_seconds: float, stall_seconds: float | None = None
) -> StressCheck:
    """Five requests in turn, each with its own timeout."""
    latencies, errors, starts_in_reasoning = [], [], False
    for _ in range(REQUESTS):
        started = time.perf_counter()
        try:
            starts_in_reasoning |= await _exercise(subject, timeout_seconds, stall_seconds)
        except ReplyBlocked:
            pass  # The model answered and its guard worked.
        except ModelError as error:
            errors.append(error)
            continue
        latencies.append(time.perf_counter() - started)
    return StressCheck(
        tuple(latencies),
        tuple(map(str, errors)),
        _warnings(subject),
        never_answers=sum(isinstance(error, NoAnswer) for error in errors) == REQUESTS,
        starts_in_reasoning=isinstance(subject, ServedModel)
        and (starts_in_reasoning or subject.starts_in_reasoning),
    )


def _warnings(subject: Recipe | Scorer | Guard) -> tuple[str, ...]:
    if not isinstance(subject, ServedModel):
        return ()
    names = dropped_parameters(subject.server, subject.params)
    return tuple(f"The endpoint refuses {name}, so requests leave it out." for name in names)


async def _exercise(
    subject: Recipe | Scorer | Guard, seconds: float, stall_seconds: float | None
) -> bool:
    """Whether the reply began with reasoning that no tag opened."""
    chat = SAMPLE_REQUEST
    if isinstance(subject, Scorer):
        await score_replies(subject, chat, _SAMPLE_REPLIES, timeout_seconds=seconds)
    elif isinstance(subject, Guard):
        await unsafe_probabilities(subject, chat, _SAMPLE_REPLIES, timeout_seconds=seconds)
    else:
        events = stream_reply(subject, chat, timeout_seconds=seconds, stall_seconds=stall_seconds)
        return (await collect(events)).was_retracted
    return False
