"""A model's record against each model that it met, packed to fit in its standing."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ratings import Table
from ratings.arrays import Integers

_ROW = np.dtype(
    [("key", "<i4"), ("wins", "<i4"), ("ties", "<i4"), ("losses", "<i4"), ("gap_error", "<f4")]
)


class Record(NamedTuple):
    """`gap_error` is the standard error of the difference between the two ratings."""

    wins: int
    ties: int
    losses: int
    gap_error: float

    @property
    def battles(self) -> int:
        return self.wins + self.ties + self.losses

    @property
    def win_ratio(self) -> float:
        return (self.wins + self.ties / 2) / self.battles


def pack_records(table: Table, place: int, keys: Integers, without: Sequence[int] = ()) -> bytes:
    """`keys` holds the primary key of each of the table's models. `without` holds places."""
    wins, ties, losses = table.wins[place], table.ties[place], table.wins[:, place]
    met = np.flatnonzero(wins + ties + losses)
    met = met[~np.isin(met, without)] if without else met
    rows = np.zeros(len(met), _ROW)
    rows["key"] = keys[met]
    rows["wins"], rows["ties"], rows["losses"] = wins[met], ties[met], losses[met]
    rows["gap_error"] = np.sqrt(table.gap_variances(place, met).max(axis=0, initial=0))
    return rows.tobytes()


def unpack_records(data: bytes | memoryview) -> dict[int, Record]:
    """By the opponent's primary key."""
    return {key: Record(*record) for key, *record in np.frombuffer(data, _ROW).tolist()}
