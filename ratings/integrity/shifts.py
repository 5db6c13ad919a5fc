"""A submission never changes, so its strength should not. Rows are in the order they were cast."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from ratings.arrays import Flags, Floats, Integers
from ratings.battles import Battles
from ratings.fitting.bradley_terry import ELO_PER_LOGIT

SHIFT_Z = 3.5
# Either side of a cut needs this many votes, in effect, for its mean to be near normal.
FEWEST_VOTES = 5


class Dismissal(NamedTuple):
    """The rows from `start` up to `end` were doubted, and an operator accepted them."""

    start: int
    end: int


@dataclass(frozen=True)
class Shift:
    """From `row` on, the model has scored `after` where it used to score `before`.

    Both are mean scores against its usual opponents. `z` is negative for a fall.
    """

    model: str
    row: int
    z: float
    before: float
    after: float
    votes_before: int
    votes_after: int

    @property
    def elo(self) -> float:
        before, after = logit(np.clip([self.before, self.after], 0.01, 0.99))
        return float(ELO_PER_LOGIT * (after - before))

    @property
    def reason(self) -> str:
        return (
            f"It scored {self.before:.0%} in its first {self.votes_before:,} votes and "
            f"{self.after:.0%} in the {self.votes_after:,} since, allowing for its opponents "
            f"(z = {abs(self.z):.1f})."
        )


@dataclass(frozen=True, eq=False)
class Record:
    """One model's votes in order. A residual is its score less what the ratings predict."""

    model: str
    rows: Integers
    opponents: Integers
    sources: Integers
    residuals: Floats
    count: Floats
    weight: Floats
    mean_score: float

    @classmethod
    def of(cls, battles: Battles, strengths: Floats, model: str, *, start: int = 0) -> Self:
        """`strengths` are in log-odds, in the order of `battles.models`."""
        place = battles.models.index(model)
        mine = (battles.a[start:] == place) | (battles.b[start:] == place)
        if battles.count is not None:
            mine &= battles.count[start:] > 0
        rows = start + np.flatnonzero(mine)
        is_a = battles.a[rows] == place
        scores = np.where(is_a, battles.score[rows], 1 - battles.score[rows])
        opponents = np.where(is_a, battles.b[rows], battles.a[rows])
        chances = expit(strengths[place] - strengths[opponents])
        count, weight = (
            np.ones(len(rows)) if column is None else column[rows].astype(float)
            for column in (battles.count, battles.weight)
        )
        sources = np.full(len(rows), -1) if battles.voter is None else battles.voter[rows]
        mean = float(np.average(chances, weights=count * weight)) if len(rows) else 0.5
        return cls(model, rows, opponents, sources, scores - chances, count, weight, mean)

    def allowing_for(self, opponent: int, row: int) -> Self:
        """Takes out what an opponent's own change at that row explains."""
        residuals, mass = self.residuals.copy(), self.count * self.weight
        for period in (self.rows < row, self.rows >= row):
            if (met := period & (self.opponents == opponent)).any():
                residuals[met] -= np.average(residuals[met], weights=mass[met])
        return replace(self, residuals=residuals)

    def shifts(self, by_guests: Flags, *, first_row: int = 0) -> list[Shift]:
        """Its sharpest fall and sharpest rise past SHIFT_Z, among the cuts from `first_row` on.

        A shift that is one guest's doing, before the cut or after it, is left to the cap and the
        detector. Otherwise anyone could put off their own model's retirement.
        """
        if len(self.rows) < 2:
            return []
        z, before, after = self._contrasts(np.ones(len(self.rows), dtype=bool))
        z[self.rows[1:] < first_row] = 0
        found = []
        for sign in (-1, 1):
            cut = int((sign * z).argmax())
            if sign * z[cut] <= SHIFT_Z:
                continue
            is_late = np.arange(len(self.rows)) > cut
            pulls = sign * np.where(
                is_late, self.residuals - before[cut], after[cut] - self.residuals
            )
            guests = by_guests[self.rows]
            others = (~self._of_strongest(pulls * (guests & side)) for side in (is_late, ~is_late))
            if all((sign * self._contrasts(rest)[0]).max() > SHIFT_Z for rest in others):
                found.append(self._shift(cut + 1, z[cut], before[cut], after[cut]))
        return found

    def is_confirmed(self, shift: Shift, by_guests: Flags) -> bool:
        """Whether it still shows when only trusted sources speak for the time after it."""
        chosen = (self.rows < shift.row) | ~by_guests[self.rows]
        z = self._contrasts(chosen)[0][self.rows.searchsorted(shift.row) - 1]
        return bool(np.sign(shift.z) * z > SHIFT_Z)

    def _of_strongest(self, pulls: Floats) -> Flags:
        """The votes of the source that pulls hardest, if any does."""
        totals = np.bincount(self.sources + 1, self.count * self.weight * pulls)
        totals[0] = 0  # Unknown voters are not one source.
        return (self.sources + 1 == totals.argmax()) & (self.sources >= 0)

    def _contrasts(self, chosen: Flags) -> tuple[Floats, Floats, Floats]:
        """At every cut: Welch's z of the later residuals over the earlier, and the two means."""
        mass, residuals = self.count * self.weight * chosen, self.residuals
        terms = np.array([mass, mass * self.weight, mass * residuals, mass * residuals**2])
        early = terms.cumsum(axis=1)[:, :-1]
        late = terms[:, ::-1].cumsum(axis=1)[:, -2::-1]
        with np.errstate(divide="ignore", invalid="ignore"):
            pooled = _moments(terms.sum(axis=1))[2]
            (n, before, of_early), (m, after, of_late) = _moments(early), _moments(late)
            # A short run of equal votes has no variance of its own.
            variance = np.maximum(of_early, pooled) / n + np.maximum(of_late, pooled) / m
            z = (after - before) / np.sqrt(np.maximum(variance, 1e-6))
        return np.where((n >= FEWEST_VOTES) & (m >= FEWEST_VOTES), z, 0), before, after

    def _shift(self, cut: int, z: float, before: float, after: float) -> Shift:
        scores = np.clip(self.mean_score + np.array([before, after]), 0, 1).tolist()
        votes = round(self.count[:cut].sum()), round(self.count[cut:].sum())
        return Shift(self.model, int(self.rows[cut]), float(z), scores[0], scores[1], *votes)


def _moments(sums: Floats) -> tuple[Floats, Floats, Floats]:
    """Kish's effective number of votes, and their residuals' mean and variance."""
    mass, squared_weights, total, squares = sums
    mean = total / mass
    return mass**2 / squared_weights, mean, squares / mass - mean**2
