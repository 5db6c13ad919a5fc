"""Pairs the models whose battle teaches the most.

`pair_weights` runs once for each table, `Matchmaker` once for each set of available models, and
`Matchmaker.draw` for each battle.
"""

import io
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from ratings.arrays import Floats
from ratings.errors import refuse_unless
from ratings.fitting.bradley_terry import ELO_PER_LOGIT, win_chances
from ratings.fitting.parallel import blas_threads
from ratings.table import Table

DEFAULT_MAX_SHARE = 0.5
FREE_SKIPS = 3
VOTES_PER_SKIP = 20
UNIFORM_SHARE = 0.2
SHARPNESS = 4
OPEN_BATTLE_WEIGHT = 0.2  # p(1-p) at a gap of about 170 Elo.
# In log-odds²: how little is known of a newcomer, or of where a separate group stands.
UNKNOWN_VARIANCE = 4.0
NEWCOMER_GAIN = UNKNOWN_VARIANCE**2 / (4 + UNKNOWN_VARIANCE)


class RandomSource(Protocol):
    def random(self) -> float: ...


@dataclass(frozen=True, eq=False)
class PairWeights:
    """`matrix[i, j]` is how far one more vote on that pair lowers the summed variance."""

    models: tuple[str, ...]
    matrix: Floats

    @classmethod
    def empty(cls) -> Self:
        return cls((), np.zeros((0, 0), dtype=np.float32))

    def to_bytes(self) -> bytes:
        stream = io.BytesIO()
        stream.write(json.dumps(self.models).encode() + b"\n")
        np.save(stream, self.matrix, allow_pickle=False)
        return stream.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes | memoryview) -> Self:
        stream = io.BytesIO(data)
        return cls(tuple(json.loads(stream.readline())), np.load(stream, allow_pickle=False))


@dataclass(frozen=True)
class Pairing:
    """`probability` is that of this pair, in either order."""

    a: str
    b: str
    probability: float


def pair_weights(table: Table, models: Iterable[str]) -> PairWeights:
    """The weights among `models`. Any without a battle are left to `Matchmaker`."""
    rated = tuple(model for model in dict.fromkeys(models) if model in table)
    if not rated:
        return PairWeights.empty()
    places = [table.places[model] for model in rated]
    covariance = table.covariance[np.ix_(places, places)] / ELO_PER_LOGIT**2
    covariance += UNKNOWN_VARIANCE * np.equal.outer(table.groups[places], table.groups[places])
    chances = win_chances(table.ratings[places] / ELO_PER_LOGIT)
    weights = chances * (1 - chances)
    # A model that loses every battle never gets a narrow interval. Discounting the variance of
    # models whose battles are foregone keeps it from drawing traffic for ever.
    mean_weights = (weights.sum(axis=1) - weights.diagonal()) / max(len(rated) - 1, 1)
    openness = (mean_weights / OPEN_BATTLE_WEIGHT).clip(1e-9, 1)
    with blas_threads(len(rated)):
        centred = covariance - np.average(covariance, axis=0, weights=openness)
        shrinkage = _of_differences((centred.T * openness) @ centred)
    pair_weights = weights * shrinkage / (1 + weights * _of_differences(covariance))
    return PairWeights(rated, pair_weights.astype(np.float32))


def _of_differences(matrix: Floats) -> Floats:
    """x′Mx for every pair's x."""
    return np.maximum(np.add.outer(matrix.diagonal(), matrix.diagonal()) - matrix - matrix.T, 0)


class Matchmaker:
    """Draws pairs of the available models.

    No model is in more than `max_share` of the battles, or than its equal share if that is more.
    `probabilities[i, j]` is the chance of drawing `models[i]` as a and `models[j]` as b.
    """

    def __init__(
        self,
        weights: PairWeights,
        available: Sequence[str],
        *,
        max_share: float = DEFAULT_MAX_SHARE,
    ) -> None:
        self.models = tuple(dict.fromkeys(available))
        refuse_unless(
            {
                "a battle needs two available models": len(self.models) >= 2,
                "max_share must be from 0 to 1": 0 <= max_share <= 1,
            }
        )
        self.probabilities = _with_uniform(_by_gain(weights, self.models), max_share)
        self._cumulative = self.probabilities.cumsum()
        self._cumulative /= self._cumulative[-1]

    def draw(self, rng: RandomSource) -> Pairing:
        cell = int(self._cumulative.searchsorted(rng.random(), side="right"))
        a, b = divmod(cell, len(self.models))
        return Pairing(self.models[a], self.models[b], 2 * self.probabilities.item(cell))


def _by_gain(stored: PairWeights, models: tuple[str, ...]) -> Floats:
    known = {model: place for place, model in enumerate(stored.models)}
    places = [known.get(model, -1) for model in models]
    newcomer = max(NEWCOMER_GAIN, float(stored.matrix.max(initial=0)))
    padded = np.pad(stored.matrix, (0, 1), constant_values=newcomer)
    weights = padded.take(places, axis=0).take(places, axis=1).astype(float) ** SHARPNESS
    weights += np.finfo(float).tiny
    np.fill_diagonal(weights, 0)
    return weights / weights.sum()


def _with_uniform(by_gain: Floats, max_share: float) -> Floats:
    """Mixes in as many uniform draws as the floor and the largest share call for."""
    size = len(by_gain)
    equal_share, largest = 2 / size, 2 * by_gain.sum(axis=1).max()
    informed = 1 - UNIFORM_SHARE
    if largest > equal_share:
        informed = min(informed, max(max_share - equal_share, 0) / (largest - equal_share))
    mixed = informed * by_gain + (1 - informed) / (size * (size - 1))
    np.fill_diagonal(mixed, 0)
    return mixed


def skips_allowed(votes: int, free: int = FREE_SKIPS, votes_per_skip: int = VOTES_PER_SKIP) -> int:
    """How many pairs a voter with that many counted votes may have left without a vote."""
    return free + votes // votes_per_skip
