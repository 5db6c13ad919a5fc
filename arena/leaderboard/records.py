"""A model's record against each model that it met, packed to fit in its standing."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ratings import Table
from ratings.arrays import Integers

# Stored rows are 20 bytes wide, and their last four are not read.
_ROW = np.dtype(
    {"names": ["key", "wins", "ties", "losses"], "formats": ["<i4"] * 4, "itemsize": 20}
)


class Record(NamedTuple):
    wins: int
    ties: int
    losses: int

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
    return rows.tobytes()


def unpack_records(data: bytes | memoryview) -> dict[int, Record]:
    """By the opponent's primary key."""
    return {key: Record(*record) for key, *record in np.frombuffer(data, _ROW).tolist()}
