"""Trust belongs to a source: an account, a vouched user or a network, in `Battles.voter`."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from ratings.arrays import Flags, Floats, Integers
from ratings.battles import UNKNOWN_VOTER, Battles
from ratings.errors import InvalidInput

# A network holds at most one part in this many of a model's weight.
PARTS = 10
# The same for one that scores the model unlike everyone else. It can then move it by about 8 Elo.
OUTLIER_PARTS = 40
OUTLIER_Z = 3.5


@dataclass(frozen=True, eq=False)
class Trust:
    """A flag for each place in `Battles.voters`.

    `guests` are the sources that nobody vouches for. Those of them that are `networks` are capped.
    """

    guests: Flags
    networks: Flags

    @classmethod
    def of(
        cls,
        voters: Sequence[Hashable],
        *,
        networks: Collection[Hashable] = (),
        browsers: Collection[Hashable] = (),
    ) -> Self:
        """Every voter who is in neither collection is trusted."""
        is_network, is_browser = (
            np.array([voter in chosen for voter in voters], dtype=bool)
            for chosen in (set(networks), set(browsers))
        )
        return cls(is_network | is_browser, is_network)

    def by_guests(self, battles: Battles) -> Flags:
        """A flag for each row. Nobody vouches for an unknown voter."""
        if battles.voter is None:
            return np.ones(len(battles), dtype=bool)
        return np.append(self.guests, True)[battles.voter]


def cap_networks(battles: Battles, networks: Flags) -> Battles:
    """Weights the votes of the voters flagged in `networks`, so that none dominates a model.

    The cap holds for each model apart, or a small share of a large arena could be all of a
    newcomer's votes. A vote takes the lower of its two models' weights.
    """
    if len(networks) != len(battles.voters):
        raise InvalidInput(f"There are {len(networks)} flags for {len(battles.voters)} voters.")
    if battles.voter is None or not networks.any() or not len(battles):
        return battles
    cells = _by_model_and_source(battles, battles.voter)
    is_network, anonymous = np.append(networks, False), len(networks)
    keys: list[Integers] = []
    weights: list[Floats] = []
    for model in np.flatnonzero(np.diff(cells.indptr)).tolist():
        span = slice(*cells.indptr[model : model + 2])
        sources, sums = cells.indices[span], cells.data[span]
        held = _held(sums.real, sums.imag, is_network[sources], known=sources != anonymous)
        capped = held < sums.real
        keys.append(sources[capped].astype(np.int64) * len(battles.models) + model)
        weights.append(held[capped] / sums.real[capped])
    if not sum(map(len, keys)):
        return battles
    return _weighted(battles, battles.voter, np.concatenate(keys), np.concatenate(weights))


def _by_model_and_source(battles: Battles, voter: Integers) -> csr_array:
    """Votes as the real part and points as the imaginary, which sums both in one sort."""
    count = np.ones(len(battles)) if battles.count is None else battles.count
    sums = np.r_[count * (1 + 1j * battles.score), count * (1 + 1j * (1 - battles.score))]
    source = np.where(voter == UNKNOWN_VOTER, len(battles.voters), voter)
    shape = len(battles.models), len(battles.voters) + 1
    cells = csr_array((sums, (np.r_[battles.a, battles.b], np.tile(source, 2))), shape=shape)
    cells.eliminate_zeros()
    return cells


def _held(votes: Floats, points: Floats, is_network: Flags, *, known: Flags) -> Floats:
    """The weight that each source of one model may hold."""
    if not is_network.any():
        return votes
    floor = float(np.median(votes[known]))
    held = _capped(votes, is_network, PARTS, floor)
    outliers = is_network & (votes > floor) & _stands_out(votes, points / votes, held)
    return _capped(held, outliers, OUTLIER_PARTS, floor) if outliers.any() else held


def _capped(held: Floats, chosen: Flags, parts: int, floor: float) -> Floats:
    """With the k largest at the cap c, c = (k·c + the rest) / parts. The lowest such c holds."""
    largest = np.r_[0, np.sort(held[chosen])[::-1][: parts - 1]]
    cap = ((held.sum() - largest.cumsum()) / (parts - np.arange(len(largest)))).min()
    return np.where(chosen, np.minimum(held, max(cap, floor)), held)


def _stands_out(votes: Floats, scores: Floats, held: Floats) -> Flags:
    others = np.maximum(held.sum() - held, 1e-9)
    expected = (held @ scores - held * scores) / others
    return np.abs(scores - expected) > OUTLIER_Z * 0.5 * np.sqrt(1 / votes + 1 / others)


def _weighted(battles: Battles, voter: Integers, keys: Integers, weights: Floats) -> Battles:
    order, size = np.argsort(keys), len(battles.models)
    keys, weights = keys[order], weights[order]
    has_a_cap = np.zeros(len(battles.voters) + 1, dtype=bool)
    has_a_cap[keys // size] = True
    rows = np.flatnonzero(has_a_cap[voter])
    weight = np.ones(len(battles))
    for side in (battles.a, battles.b):
        wanted = voter[rows].astype(np.int64) * size + side[rows]
        found = keys.searchsorted(wanted).clip(max=len(keys) - 1)
        weight[rows] = np.minimum(weight[rows], np.where(keys[found] == wanted, weights[found], 1))
    return replace(battles, weight=weight if battles.weight is None else weight * battles.weight)
