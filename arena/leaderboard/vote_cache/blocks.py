"""Votes packed as columns, so that a million load in the time that a few thousand rows take.

A block holds the votes of one range of ids, and is always packed whole from the vote table.
So packing twice does no harm, and ids may commit in any order.
"""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from django.db.models import Case, F, When
from numpy.typing import NDArray

from arena.battles.models.votes import STYLE_FIELDS
from arena.leaderboard.imports.models import published_votes
from ratings.battles import UNKNOWN_VOTER
from ratings.columns import style_differences
from ratings.formats.style import Style
from ratings.formats.vote import SCORE_OF_A

BLOCK_SIZE = 4096
ROW = np.dtype(
    [
        ("id", "<i8"),
        ("a", "<i4"),
        ("b", "<i4"),
        ("voter", "<i4"),
        ("score", "<f8"),
        ("cast_live_at", "<f8"),  # NaN for an imported vote.
        ("category", "<u2"),
        ("reason", "<u2"),
        ("style", "<f4", (len(Style._fields),)),  # NaN where unknown.
    ]
)


@dataclass(frozen=True, eq=False)
class Block:
    """A row's `category` and `reason` are places in `labels`, whose first is blank."""

    labels: list[str]
    rows: NDArray[np.void]

    @classmethod
    def from_bytes(cls, data: bytes | memoryview) -> Self:
        header, _, rows = bytes(data).partition(b"\n")
        return cls(json.loads(header), np.frombuffer(rows, ROW))

    def to_bytes(self) -> bytes:
        return json.dumps(self.labels).encode() + b"\n" + self.rows.tobytes()

    @cached_property
    def digest(self) -> str:
        return hashlib.blake2b(self.to_bytes(), digest_size=16).hexdigest()

    def reasons(self) -> dict[int, str]:
        """Why each vote is excluded, by its id. Blank for one that counts."""
        codes = self.rows["reason"].tolist()
        return dict(zip(self.rows["id"].tolist(), (self.labels[c] for c in codes), strict=True))


def pack_block(number: int) -> Block:
    votes = (
        published_votes()
        .filter(id__gte=number * BLOCK_SIZE, id__lt=(number + 1) * BLOCK_SIZE)
        .annotate(cast_live_at=Case(When(battle__isnull=False, then=F("created_at"))))
        .order_by("id")
    )
    names = ["id", "submission_a", "submission_b", "voter", "outcome", "chance_a", "cast_live_at"]
    names += ["category", "excluded_reason", *STYLE_FIELDS]
    records = list(votes.values_list(*names))
    if not records:
        return Block([""], np.zeros(0, ROW))
    return _pack(dict(zip(names, zip(*records, strict=True), strict=True)))


def _pack(columns: dict[str, tuple[Any, ...]]) -> Block:
    labels = sorted({"", *columns["category"], *columns["excluded_reason"]})
    codes = {label: code for code, label in enumerate(labels)}
    rows = np.zeros(len(columns["id"]), ROW)
    rows["id"] = columns["id"]
    rows["a"], rows["b"] = columns["submission_a"], columns["submission_b"]
    rows["voter"] = [UNKNOWN_VOTER if voter is None else voter for voter in columns["voter"]]
    rows["score"] = [
        SCORE_OF_A[outcome] if chance is None else chance
        for outcome, chance in zip(columns["outcome"], columns["chance_a"], strict=True)
    ]
    rows["cast_live_at"] = [at.timestamp() if at else np.nan for at in columns["cast_live_at"]]
    rows["category"] = [codes[label] for label in columns["category"]]
    rows["reason"] = [codes[label] for label in columns["excluded_reason"]]
    counts = np.array([columns[name] for name in STYLE_FIELDS], dtype=float).T
    rows["style"] = style_differences(*np.hsplit(counts, 2))
    rows["style"][np.isnan(counts).any(axis=1)] = np.nan
    return Block(labels, rows)
