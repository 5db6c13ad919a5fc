"""How surely one model is worse than another, in a way that may be checked after every vote."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ratings.fitting.bradley_terry import ELO_PER_LOGIT
from ratings.table import Table

TYPICAL_GAP = 50.0  # τ: the boundary is tightest for gaps of about this many Elo.
LOPSIDED_GAP = 250.0


@dataclass(frozen=True)
class Evidence:
    """A model's rating less its rival's, and the standard error of that, in Elo."""

    gap: float
    error: float

    def upper_bound(self, confidence: float) -> float:
        """The true gap stays below this, with that confidence, however often one looks.

        A one-sided normal-mixture boundary (Howard, Ramdas, McAuliffe and Sekhon, 2021).
        """
        ratio = (self.error / TYPICAL_GAP) ** 2
        level = math.log1p(math.sqrt(1 + 1 / ratio) / (2 * (1 - confidence)))
        return self.gap + self.error * math.sqrt(2 * (1 + ratio) * level)

    def after(self, growth: float) -> "Evidence":
        """The same gap, seen in that many times the battles."""
        return Evidence(self.gap, self.error / math.sqrt(growth))

    def growth_to_prove(self, confidence: float) -> float | None:
        """By what factor the battles must grow, if the gap holds."""
        return growth_until(lambda growth: self.after(growth).upper_bound(confidence) < 0)


def growth_until(is_enough: Callable[[float], bool]) -> float | None:
    """The least factor that is enough, to within 2%. None past 100,000."""
    low, high = 1.0, 100_000.0
    if not is_enough(high):
        return None
    while high > 1.02 * low:
        middle = math.sqrt(low * high)
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return high


def weigh(table: Table, model: str, rival: str, confidence: float) -> Evidence:
    """The evidence on two connected models."""
    fitted, *others = evidence_of(table, model, rival)
    if fitted.upper_bound(confidence) < 0:
        return fitted
    return min([fitted, *others], key=lambda each: each.upper_bound(confidence))


def evidence_of(table: Table, model: str, rival: str) -> list[Evidence]:
    """The fit's, and the score test's too where the model is far behind."""
    i, j = table.places[model], table.places[rival]
    variances = table.gap_variances(i, j).tolist()
    fitted = Evidence(float(table.ratings[i] - table.ratings[j]), math.sqrt(max(variances)))
    if fitted.gap > -LOPSIDED_GAP:
        return [fitted]
    scored = _score_test(table, i, j, clustering=max(variances) / variances[0])
    return [fitted, Evidence(max(scored.gap, fitted.gap), scored.error)]


def _score_test(table: Table, i: int, j: int, *, clustering: float) -> Evidence:
    """Compares i's points with those it would have if it were as good as j.

    The fitted rating of a model that nearly always loses never gets a small error, so by that
    alone the very worst models would be the last to retire.
    """
    played = table.wins[i] + table.wins[:, i] + table.ties[i]
    chances = expit((table.ratings[j] - table.ratings) / ELO_PER_LOGIT).clip(1e-9, 1 - 1e-9)
    weights = played * chances * (1 - chances)
    information = weights.sum()
    shortfall = table.wins[i].sum() + table.ties[i].sum() / 2 - played @ chances
    contrast = np.negative(weights / information)
    contrast[j] += 1
    of_opponents = max(contrast @ c @ contrast for c in table.covariances)
    of_record = clustering * ELO_PER_LOGIT**2 / information
    return Evidence(
        float(ELO_PER_LOGIT * shortfall / information), math.sqrt(of_record + of_opponents)
    )
