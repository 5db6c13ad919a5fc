"""Votes collapsed into counts for each pair and outcome."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from ratings.arrays import Floats, Integers
from ratings.battles import Battles
from ratings.errors import MAX_MODELS, InvalidInput
from ratings.fitting.parallel import blocks


@dataclass(frozen=True, eq=False)
class Tally:
    """`wins[i, j]` is how often i beat j. `ties` is symmetric.

    A soft score, such as a judge's 0.8, is split into part of a win and part of a tie. The split
    varies more than the score did, by `excess_scatter`.
    """

    wins: Floats
    ties: Floats
    excess_scatter: Floats | float = 0.0

    @cached_property
    def num_battles(self) -> Floats:
        return self.wins.sum(axis=1) + self.wins.sum(axis=0) + self.ties.sum(axis=1)

    @cached_property
    def circles(self) -> Integers:
        """Models share a circle if each took points from the other, directly or through others."""
        return self._components("strong")

    @cached_property
    def groups(self) -> Integers:
        """Models share a group if battles connect them. Group 0 has the most battles."""
        if not self.circles.any():
            return self.circles
        labels = self._components("weak")
        by_size = np.argsort(-np.bincount(labels, self.num_battles), kind="stable")
        return np.argsort(by_size)[labels]

    def _components(self, connection: str) -> Integers:
        scored = (self.wins > 0) | (self.ties > 0)
        # In a busy arena every model reaches the first, and back, in two steps.
        if all((links[0] | links[links[0]].any(axis=0)).all() for links in (scored, scored.T)):
            return np.zeros(len(scored), dtype=np.intp)
        return connected_components(csr_array(scored), connection=connection)[1]


def count_outcomes(battles: Battles) -> Tally:
    """Whole wins and ties: a soft score is a win for the side it leans to."""
    if len(battles.models) > MAX_MODELS:
        raise InvalidInput(
            f"The votes name {len(battles.models):,} models; at most {MAX_MODELS:,} can be rated."
        )
    lost, tied, won = _sum_by_outcome(battles, battles.count)
    return Tally(wins=np.add(won, lost.T, dtype=float), ties=np.add(tied, tied.T, dtype=float))


def soften(outcomes: Tally, battles: Battles, power: int = 1) -> Tally:
    """The tally to fit, which differs from `outcomes` only with soft scores or weights.

    A vote's variance grows with the square of its weight, so errors take the `power` of 2.
    """
    score = battles.score
    if battles.weight is None and ((score == 0) | (score == 0.5) | (score == 1)).all():
        return outcomes
    count = 1 if (mass := battles.mass(power)) is None else mass
    decisive = np.abs(2 * score - 1).round(6)
    lost, _, won = _sum_by_outcome(battles, count * decisive)
    tied = _sum_by_outcome(battles, count * (1 - decisive)).sum(axis=0)
    excess = _sum_by_outcome(battles, count * decisive * (1 - decisive) / 4).sum(axis=0)
    return Tally(wins=won + lost.T, ties=tied + tied.T, excess_scatter=excess + excess.T)


def _sum_by_outcome(battles: Battles, values: Floats | Integers | None) -> Floats | Integers:
    """(3, models, models): the sums where a lost, tied and won."""
    size = len(battles.models)

    def of_block(rows: slice) -> Floats | Integers:
        score = battles.score[rows]
        cells = np.add(score >= 0.5, score > 0.5, dtype=np.int8).astype(np.int32)
        for side in (battles.a, battles.b):
            cells *= size
            cells += side[rows]
        return np.bincount(cells, None if values is None else values[rows], 3 * size * size)

    parts = blocks(len(battles), at_least=3 * size * size) or [slice(0)]
    return reduce(np.add, map(of_block, parts)).reshape(3, size, size)


def without_idle_models(battles: Battles) -> Battles:
    """Drops the names that have no battle, which therefore have no rating."""
    if battles.count is not None and not battles.count.all():
        battles = battles.select(battles.count > 0)
    played = np.zeros(len(battles.models), dtype=bool)
    for rows in blocks(len(battles)):
        played[battles.a[rows]] = played[battles.b[rows]] = True
        if played.all():
            return battles
    places = played.cumsum() - 1
    models = tuple(model for model, keep in zip(battles.models, played, strict=True) if keep)
    return replace(battles, models=models, a=places[battles.a], b=places[battles.b])
