"""The result of rating."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import expit

from ratings.arrays import Flags, Floats, Integers
from ratings.fitting.bradley_terry import ELO_PER_LOGIT

Z_95 = 1.959963984540054


@dataclass(frozen=True)
class Row:
    """One model. Ratings and ranks compare only within one `group`."""

    model: str
    rank: int
    rank_best: int
    rank_worst: int
    elo_rating: float
    elo_lower: float
    elo_upper: float
    celo_rating: float
    provisional: bool
    num_battles: int
    num_wins: int
    num_ties: int
    num_losses: int
    win_ratio: float
    group: int
    standard_error: float


@dataclass(frozen=True, eq=False)
class Table:
    """Every array and matrix follows the order of `models`; `rows` is in leaderboard order.

    Covariances are in Elo², and the largest error counts: plain, clustered by voter or by prompt.
    `wins[i, j]` is how often i beat j, and `ties` is symmetric.
    `style_weights` is the Elo that one standard deviation of each style feature is worth, and zero
    for `dropped_features`, which the votes cannot tell from the models' strengths.
    If `against_current`, errors are those of the gap to the mean of the current models.
    `past_records` holds wins, ties and losses against models that are not in the table.
    """

    models: tuple[str, ...]
    ratings: Floats
    groups: Integers
    provisional: Flags
    wins: Floats
    ties: Floats
    covariance: Floats
    clustered_covariance: Floats | None = None
    style_weights: Mapping[str, float] = field(default_factory=dict)
    prompt_covariance: Floats | None = None
    dropped_features: tuple[str, ...] = ()
    against_current: bool = False
    past_records: Floats | float = 0.0

    def __contains__(self, model: str) -> bool:
        return model in self.places

    def __getitem__(self, model: str) -> Row:
        return self._rows_by_model[model]

    @cached_property
    def places(self) -> dict[str, int]:
        return {model: place for place, model in enumerate(self.models)}

    @property
    def num_battles(self) -> int:
        return round(self.wins.sum() + self.ties.sum() / 2)

    @property
    def num_groups(self) -> int:
        return int(self.groups.max(initial=-1)) + 1

    @cached_property
    def standard_errors(self) -> Floats:
        """The largest of each model's plain and clustered errors."""
        return np.sqrt(np.max([matrix.diagonal() for matrix in self.covariances], axis=0))

    @cached_property
    def rows(self) -> tuple[Row, ...]:
        """The largest group first, and within a group the best `celo_rating` first."""
        return tuple(row for group in range(self.num_groups) for row in self._rows_of(group))

    def connected(self, model: str, other: str) -> bool:
        """Whether a path of battles joins the two, so that their ratings compare."""
        if model not in self or other not in self:
            return False
        return bool(self.groups[self.places[model]] == self.groups[self.places[other]])

    def difference(self, model: str, other: str) -> tuple[float, float] | None:
        """The first's rating less the other's, and its standard error. None if unconnected."""
        if not self.connected(model, other):
            return None
        i, j = self.places[model], self.places[other]
        variance = self.gap_variances(i, j).max()
        return float(self.ratings[i] - self.ratings[j]), float(max(variance, 0) ** 0.5)

    def gap_variances(self, place: int, others: int | Integers) -> Floats:
        """The variance of one model's gap to the others, in a row for each of `covariances`."""
        return np.array(
            [c[place, place] + c[others, others] - 2 * c[place, others] for c in self.covariances]
        )

    def win_chance(self, model: str, other: str) -> float | None:
        """The first's expected score, a tie counting half. None if unconnected."""
        difference = self.difference(model, other)
        return None if difference is None else float(expit(difference[0] / ELO_PER_LOGIT))

    @property
    def covariances(self) -> list[Floats]:
        kinds = self.covariance, self.clustered_covariance, self.prompt_covariance
        return [matrix for matrix in kinds if matrix is not None]

    def rank_ranges(self, models: Iterable[str]) -> dict[str, tuple[int, int]]:
        """Each one's best and worst rank among those of `models` in its group, by their gaps."""
        places = np.array([self.places[model] for model in models if model in self], dtype=int)
        ranges = {}
        for place in places.tolist():
            rivals = places[(self.groups[places] == self.groups[place]) & (places != place)]
            margins = Z_95 * np.sqrt(self.gap_variances(place, rivals).max(axis=0, initial=0))
            leads = self.ratings[place] - self.ratings[rivals]
            best, worst = 1 + (leads < -margins).sum(), 1 + (leads <= margins).sum()
            ranges[self.models[place]] = int(best), int(worst)
        return ranges

    @cached_property
    def _rows_by_model(self) -> dict[str, Row]:
        return {row.model: row for row in self.rows}

    @cached_property
    def _records(self) -> list[list[int]]:
        sums = [self.wins.sum(axis=1), self.ties.sum(axis=1), self.wins.sum(axis=0)]
        return (np.column_stack(sums) + self.past_records).round().astype(int).tolist()

    def _rows_of(self, group: int) -> list[Row]:
        members = np.flatnonzero(self.groups == group)
        margin = Z_95 * self.standard_errors
        lower, upper = self.ratings - margin, self.ratings + margin
        surely_above = len(members) - np.searchsorted(np.sort(lower[members]), upper, side="right")
        surely_below = np.searchsorted(np.sort(upper[members]), lower, side="left")
        # Rounded, so that the last bits of a float do not order equal models.
        order = sorted(members, key=lambda i: (-round(float(lower[i]), 6), self.models[i]))
        rows = []
        for rank, i in enumerate(order, 1):
            wins, ties, losses = self._records[i]
            row = Row(
                model=self.models[i],
                rank=rank,
                rank_best=1 + int(surely_above[i]),
                rank_worst=len(members) - int(surely_below[i]),
                elo_rating=float(self.ratings[i]),
                elo_lower=float(lower[i]),
                elo_upper=float(upper[i]),
                celo_rating=float(lower[i]),
                provisional=bool(self.provisional[i]),
                num_battles=wins + ties + losses,
                num_wins=wins,
                num_ties=ties,
                num_losses=losses,
                win_ratio=(wins + ties / 2) / (wins + ties + losses),
                group=group,
                standard_error=float(self.standard_errors[i]),
            )
            rows.append(row)
        return rows
