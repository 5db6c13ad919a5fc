"""A model's win rate against a baseline, by AlpacaEval's definitions."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ratings.formats.alpaca import Annotation

_MIN_VERDICTS_FOR_LENGTH_CONTROL = 10
# Weak priors on the intercept and the length effect keep both finite when length decides all.
_PRIOR_PRECISION = np.array([1e-3, 0.1])
_MAX_STEPS = 100


@dataclass(frozen=True)
class WinRate:
    """Rates and the error are in percent, and None where there are too few verdicts."""

    win_rate: float | None
    standard_error: float | None
    n_total: int
    n_wins: int
    n_wins_base: int
    n_draws: int
    n_failed: int
    avg_length: int | None
    length_controlled_win_rate: float | None


def win_rate(annotations: Iterable[Annotation]) -> WinRate:
    """Failed judgements count only towards `n_failed` and `avg_length`. Preference 0 is a draw."""
    items = list(annotations)
    preferences = np.array([item.preference for item in items], dtype=float)
    judged = ~np.isnan(preferences)
    scores = np.where(preferences == 0, 1.5, preferences)[judged] - 1
    if ((scores < 0) | (scores > 1)).any():
        raise ValueError("a preference must be 0, None, or between 1 and 2")
    lengths = np.array([len(item.output_2) for item in items])
    gaps = (lengths - np.array([len(item.output_1) for item in items]))[judged]
    count = len(scores)
    has_text = any(item.output_1 or item.output_2 for item in items)
    can_control = has_text and count >= _MIN_VERDICTS_FOR_LENGTH_CONTROL
    return WinRate(
        win_rate=float(100 * scores.mean()) if count else None,
        standard_error=float(100 * scores.std(ddof=1) / np.sqrt(count)) if count > 1 else None,
        n_total=count,
        n_wins=int((scores > 0.5).sum()),
        n_wins_base=int((scores < 0.5).sum()),
        n_draws=int((scores == 0.5).sum()),
        n_failed=len(items) - count,
        avg_length=int(lengths.mean()) if has_text else None,
        length_controlled_win_rate=_at_equal_length(scores, gaps) if can_control else None,
    )


def _at_equal_length(scores: NDArray[np.float64], gaps: NDArray[np.int64]) -> float | None:
    """Fit logit(score) = a + b·tanh(gap / its deviation), and return the rate at a gap of zero.

    The length term is AlpacaEval's. Its terms for each instruction's difficulty and against
    truncated replies need data fitted to its own prompts and judge, so they are left out.
    """
    if not gaps.any():
        return float(100 * scores.mean())
    if gaps.std() == 0:  # Always longer by the same amount: length and merit cannot be told apart.
        return None
    design = np.column_stack([np.ones(len(gaps)), np.tanh(gaps / gaps.std(ddof=1))])
    weights = np.zeros(2)
    for _ in range(_MAX_STEPS):
        chances = _logistic(design @ weights)
        gradient = design.T @ (scores - chances) - _PRIOR_PRECISION * weights
        curvature = (design.T * chances * (1 - chances)) @ design + np.diag(_PRIOR_PRECISION)
        step = np.linalg.solve(curvature, gradient)
        size = np.abs(step).max()
        weights += step / max(size, 1)
        if size < 1e-10:
            break
    return float(100 * _logistic(weights)[0])


def _logistic(logits: NDArray[np.float64]) -> NDArray[np.float64]:
    return (1 + np.tanh(logits / 2)) / 2
