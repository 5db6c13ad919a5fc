"""Votes packed as columns, so that a million load in the time that a few thousand rows take.

A block holds the votes of one range of ids, and is always packed whole from the vote table.
So packing twice does no harm, and ids may commit in any order.
"""

import hashlib
import json
import zlib
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from django.db.models import Case, F, Value, When
from django.db.models.functions import Coalesce, NullIf
from numpy.typing import NDArray

from arena.battles.models.votes import STYLE_FIELDS
from arena.leaderboard.imports.models import published_votes
from arena.leaderboard.vote_cache.totals import Totals, totals_by_category
from ratings.battles import UNKNOWN_PROMPT, UNKNOWN_VOTER
from ratings.columns import style_differences
from ratings.formats.labels import fold
from ratings.formats.style import Style
from ratings.formats.vote import SCORE_OF_A

BLOCK_SIZE = 4096
PARTS_CACHED = 16
COMMON_LABELS = 100
# After a change to this layout, a migration must blank the stored blocks.
ROW = np.dtype(
    [
        ("id", "<i8"),
        ("a", "<i4"),
        ("b", "<i4"),
        ("voter", "<i4"),  # The source: a guest's network, or else the voter.
        ("by_network", "?"),
        ("prompt", "<i4"),  # A hash. A rare clash joins two prompts, which does no harm.
        ("score", "<f8"),
        ("cast_live_at", "<f8"),  # NaN for an imported vote.
        ("cast_at", "<f8"),  # NaN where a file gave no time.
        ("category", "<u2"),
        ("tags", "<u2"),
        ("language", "<u2"),
        ("topic", "<u2"),
        ("reason", "<u2"),
        ("style", "<f4", (len(Style._fields),)),  # NaN where unknown.
    ]
)


@dataclass(frozen=True, eq=False)
class Block:
    """A row's `<u2` columns are places in `labels`, whose first is blank. Tags are one label."""

    labels: list[str]
    rows: NDArray[np.void]
    _parts: dict[tuple[frozenset[int], bool], "Block"] = field(default_factory=dict, init=False)

    @classmethod
    def from_bytes(cls, data: bytes | memoryview) -> Self:
        header, _, rows = bytes(data).partition(b"\n")
        return cls(json.loads(header), np.frombuffer(rows, ROW))

    def to_bytes(self) -> bytes:
        return json.dumps(self.labels).encode() + b"\n" + self.rows.tobytes()

    @cached_property
    def digest(self) -> str:
        return hashlib.blake2b(self.to_bytes(), digest_size=16).hexdigest()

    @cached_property
    def totals(self) -> dict[str, Totals]:
        return totals_by_category(self.labels, self.rows)

    @cached_property
    def common_labels(self) -> dict[str, dict[str, int]]:
        """The counted votes of its commonest tags, languages and topics. A flood adds no work."""
        counted, found = self.rows[self.rows["reason"] == 0], {}
        for kind, column in (("tag", "tags"), ("language", "language"), ("topic", "topic")):
            votes: Counter[str] = Counter()
            for code, count in Counter(counted[column].tolist()).items():
                names = self.labels[code].split(",") if kind == "tag" else [self.labels[code]]
                votes.update(dict.fromkeys(filter(None, names), count))
            found[kind] = dict(votes.most_common(COMMON_LABELS))
        return found

    @cached_property
    def models(self) -> frozenset[int]:
        return frozenset(np.union1d(self.rows["a"], self.rows["b"]).tolist())

    @cached_property
    def has_networks(self) -> bool:
        return bool(self.rows["by_network"].any())

    @property
    def live(self) -> "Block":
        """Without its imported votes."""
        return self._without_imports or self

    @cached_property
    def _without_imports(self) -> "Block | None":
        is_live = ~np.isnan(self.rows["cast_live_at"])
        return None if is_live.all() else Block(self.labels, self.rows[is_live])

    def part(self, models: frozenset[int], *, both_sides: bool) -> "Block":
        """The votes that have one of `models` on a side, or on both."""
        key = self.models & models, both_sides
        if key[0] == self.models:
            return self
        if (part := self._parts.get(key)) is None:
            a, b = (np.isin(self.rows[side], list(key[0])) for side in "ab")
            if len(self._parts) >= PARTS_CACHED:
                self._parts.clear()
            part = self._parts[key] = Block(self.labels, self.rows[a & b if both_sides else a | b])
        return part

    def reasons(self) -> dict[int, str]:
        """Why each vote is excluded, by its id. Blank for one that counts."""
        codes = self.rows["reason"].tolist()
        return dict(zip(self.rows["id"].tolist(), (self.labels[c] for c in codes), strict=True))


def pack_block(number: int) -> Block:
    votes = (
        published_votes()
        .filter(id__gte=number * BLOCK_SIZE, id__lt=(number + 1) * BLOCK_SIZE)
        .annotate(cast_live_at=Case(When(battle__isnull=False, then=F("created_at"))))
        .annotate(prompt_hash=Coalesce(NullIf("prompt", Value("")), "battle__prompt_digest"))
        .order_by("id")
    )
    names = ["id", "submission_a", "submission_b", "voter", "outcome", "chance_a", "cast_live_at"]
    names += ["source", "prompt_hash", "category", "excluded_reason", *STYLE_FIELDS]
    names += ["created_at", "tags", "language", "topic"]
    records = list(votes.values_list(*names))
    if not records:
        return Block([""], np.zeros(0, ROW))
    return _pack(dict(zip(names, zip(*records, strict=True), strict=True)))


def _pack(columns: dict[str, tuple[Any, ...]]) -> Block:
    folded = {name: fold(name) for name in set(columns["category"])}
    texts = {
        "category": [folded[name] for name in columns["category"]],
        "reason": columns["excluded_reason"],
        **{name: [text or "" for text in columns[name]] for name in ("tags", "language", "topic")},
    }
    labels = sorted({""}.union(*texts.values()))
    codes = {label: code for code, label in enumerate(labels)}
    rows = np.zeros(len(columns["id"]), ROW)
    rows["id"] = columns["id"]
    rows["a"], rows["b"] = columns["submission_a"], columns["submission_b"]
    casters = zip(columns["source"], columns["voter"], strict=True)
    rows["voter"] = [source or voter or UNKNOWN_VOTER for source, voter in casters]
    rows["by_network"] = [source is not None for source in columns["source"]]
    rows["prompt"] = [
        zlib.crc32(text.encode()) >> 1 if text else UNKNOWN_PROMPT
        for text in columns["prompt_hash"]
    ]
    rows["score"] = [
        SCORE_OF_A[outcome] if chance is None else chance
        for outcome, chance in zip(columns["outcome"], columns["chance_a"], strict=True)
    ]
    rows["cast_live_at"] = [at.timestamp() if at else np.nan for at in columns["cast_live_at"]]
    rows["cast_at"] = [at.timestamp() if at else np.nan for at in columns["created_at"]]
    for name, column in texts.items():
        rows[name] = [codes[label] for label in column]
    counts = np.array([columns[name] for name in STYLE_FIELDS], dtype=float).T
    rows["style"] = style_differences(*np.hsplit(counts, 2))
    rows["style"][np.isnan(counts).any(axis=1)] = np.nan
    return Block(labels, rows)
