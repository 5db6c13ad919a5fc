"""All the packed votes at one moment, and what the ratings need from them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arena.leaderboard.models import VoteBlock
from arena.leaderboard.vote_cache.blocks import ROW, Block, pack_block
from arena.submissions.models import Submission
from ratings import Battles
from ratings.arrays import Flags
from ratings.battles import UNKNOWN_VOTER

MOST_REASONS_LISTED = 20
OTHER_REASONS = "Other reasons."

# Keyed by digest, so that an entry is never out of date, whichever worker packed the block.
_loaded: dict[str, Block] = {}


@dataclass(frozen=True, eq=False)
class VoteCache:
    blocks: Mapping[int, Block]

    @property
    def digests(self) -> list[tuple[int, str]]:
        return [(number, block.digest) for number, block in sorted(self.blocks.items())]

    @cached_property
    def names(self) -> dict[int, str]:
        """Submission ids by primary key. Read after the votes, so that none is missing."""
        return dict(Submission.objects.values_list("pk", "submission_id"))

    @cached_property
    def keys(self) -> dict[str, int]:
        return {name: key for key, name in self.names.items()}

    @cached_property
    def ids(self) -> NDArray[np.int64]:
        return self._column("id")

    @cached_property
    def counted(self) -> Flags:
        return self._column("reason") == 0

    @cached_property
    def styled(self) -> Flags:
        return ~np.isnan(self._style[:, 0])

    def in_category(self, category: str) -> Flags:
        """Every vote is in the blank category."""
        if not category:
            return np.ones_like(self.counted)
        parts = [
            block.rows["category"] == block.labels.index(category)
            if category in block.labels
            else np.zeros(len(block.rows), bool)
            for block in self._ordered
        ]
        return np.concatenate(parts)

    def categories(self) -> Counter[str]:
        """The number of counted votes in each."""
        return self._tally("category", self.counted)

    def exclusions(self, rows: Flags | None = None) -> dict[str, int]:
        """The number of the chosen rows left out for each reason. Rare ones are put together."""
        counts = self._tally("reason", ~self.counted if rows is None else rows & ~self.counted)
        listed = Counter(dict(counts.most_common(MOST_REASONS_LISTED)))
        listed[OTHER_REASONS] += counts.total() - listed.total()
        return dict(+listed)

    def battles(self, rows: Flags | None = None, *, with_style: bool = False) -> Battles:
        """The chosen rows that count. Models go by submission id, and voters by primary key."""
        rows = self.counted if rows is None else rows & self.counted
        a, b, voter = self._a[rows], self._b[rows], self._voter[rows]
        played = np.zeros(max(self.names, default=0) + 1, bool)
        played[a] = played[b] = True
        places = played.cumsum() - 1
        return Battles(
            models=tuple(self.names[key] for key in np.flatnonzero(played).tolist()),
            a=places[a],
            b=places[b],
            score=self._column("score")[rows],
            voter=voter,
            voters=range(voter.max(initial=UNKNOWN_VOTER) + 1),
            style=np.nan_to_num(self._style[rows]).astype(float) if with_style else None,
        )

    def live_counts(self, since: Mapping[int, datetime]) -> dict[int, tuple[int, int]]:
        """Each submission's counted live battles since its time, and their distinct voters."""
        cast_at = self._column("cast_live_at")
        starts = np.full(max([*self.names, *since], default=0) + 1, np.inf)
        starts[list(since)] = [moment.timestamp() for moment in since.values()]
        recent = [(side, self.counted & (cast_at >= starts[side])) for side in (self._a, self._b)]
        model = np.concatenate([side[rows] for side, rows in recent]).astype(np.int64)
        voter = np.concatenate([self._voter[rows] for _, rows in recent])
        pairs = np.sort((model << 32 | voter)[voter != UNKNOWN_VOTER])
        distinct = pairs[np.diff(pairs, prepend=-1) != 0]
        battles, voters = (np.bincount(m, minlength=len(starts)) for m in (model, distinct >> 32))
        return {key: (int(battles[key]), int(voters[key])) for key in since}

    def _tally(self, column: str, rows: Flags) -> Counter[str]:
        counts: Counter[str] = Counter()
        start = 0
        for block in self._ordered:
            chosen = block.rows[column][rows[start : start + len(block.rows)]]
            counts.update(dict(zip(block.labels, np.bincount(chosen).tolist(), strict=False)))
            start += len(block.rows)
        del counts[""]
        return +counts

    @cached_property
    def _ordered(self) -> list[Block]:
        return [block for _, block in sorted(self.blocks.items())]

    def _column(self, name: str) -> NDArray[Any]:
        parts = [block.rows[name] for block in self._ordered]
        return np.concatenate(parts) if parts else np.zeros(0, ROW)[name]

    @cached_property
    def _a(self) -> NDArray[np.int32]:
        return self._column("a")

    @cached_property
    def _b(self) -> NDArray[np.int32]:
        return self._column("b")

    @cached_property
    def _voter(self) -> NDArray[np.int32]:
        return self._column("voter")

    @cached_property
    def _style(self) -> NDArray[np.float32]:
        return self._column("style")


def stored_digests() -> list[tuple[int, str]]:
    return list(VoteBlock.objects.order_by("number").values_list("number", "digest"))


def load_vote_cache() -> VoteCache:
    """The blocks as stored. Only those that this process has not seen are read."""
    global _loaded
    known, blocks = _loaded, {}
    for number, digest in stored_digests():
        blocks[number] = known.get(digest) or _read_block(number)
    _loaded = {block.digest: block for block in blocks.values()}
    return VoteCache(blocks)


def _read_block(number: int) -> Block:
    data = VoteBlock.objects.values_list("data", flat=True).get(number=number)
    return Block.from_bytes(data) if data else pack_block(number)
