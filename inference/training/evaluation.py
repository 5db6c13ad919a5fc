"""Whether a model predicts held-out votes better than "the longer reply wins"."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from inference.training.job import Pair
from inference.training.split import prompt_of

# The most often that a model no better than the baseline may pass for a better one.
FALSE_PASS_RATE = 0.005
# Fewer voters say nothing of how voters differ, and the verdict is then about these voters.
MIN_VOTERS = 8


@dataclass(frozen=True)
class Evaluation:
    accuracy: float
    accuracy_error: float
    length_baseline: float
    beats_baseline: bool


def evaluate(held_out: Sequence[Pair], margins: Sequence[float]) -> Evaluation:
    """A margin is the chosen reply's score less the rejected one's. Equal scores earn half.

    The model must also beat a coin, or any model would pass where voters like short replies.
    """
    right = _credit(margins)
    longer = _credit([_length(pair.chosen) - _length(pair.rejected) for pair in held_out])
    groupings = _groupings(held_out)
    return Evaluation(
        accuracy=float(right.mean()),
        accuracy_error=max(_error(right, groups) for groups in groupings if groups.any()),
        length_baseline=float(longer.mean()),
        beats_baseline=all(
            _is_above_zero(right - rival, groups) for rival in (longer, 0.5) for groups in groupings
        ),
    )


def _length(reply: Sequence[dict[str, str]]) -> int:
    return sum(len(message["content"]) for message in reply)


def _credit(margins: Sequence[float]) -> NDArray[np.float64]:
    return (np.sign(np.asarray(margins, dtype=float)) + 1) / 2


def _groupings(pairs: Sequence[Pair]) -> list[NDArray[np.intp]]:
    """Each pair's group: by itself, by prompt, and by voter. The least favourable one counts."""
    voters = [pair.voter_key or number for number, pair in enumerate(pairs)]
    by_voter = [_numbered(voters)] if len(set(voters)) >= MIN_VOTERS else []
    return [np.arange(len(pairs)), _numbered([prompt_of(pair) for pair in pairs]), *by_voter]


def _numbered(keys: Sequence[str | int]) -> NDArray[np.intp]:
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    return np.array([numbers[key] for key in keys])


def _error(values: NDArray[np.float64], groups: NDArray[np.intp]) -> float:
    """The cluster-robust standard error of the mean, for two groups or more."""
    sums = np.bincount(groups, values - values.mean())
    return math.sqrt((sums**2).sum() * len(sums) / (len(sums) - 1)) / len(values)


def _is_above_zero(gains: NDArray[np.float64], groups: NDArray[np.intp]) -> bool:
    """A one-sided t test. A few groups may agree by chance, which must not shrink the error."""
    if not (degrees := groups.max()):
        return False
    error = max(_error(gains, groups), _error(gains, np.arange(len(gains))))
    return bool(gains.mean() > stdtrit(degrees, 1 - FALSE_PASS_RATE) * error)
