"""All the packed votes at one moment, and what the ratings need from them."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arena.leaderboard.models import VoteBlock
from arena.leaderboard.vote_cache.blocks import ROW, Block, pack_block
from arena.leaderboard.vote_cache.totals import Totals, added
from arena.submissions.models import Submission
from ratings import Battles
from ratings.arrays import Flags, Floats
from ratings.battles import UNKNOWN_VOTER
from ratings.integrity import cap_networks
from ratings.rating import LONG_HISTORY

RECENT_OPPONENTS = 50
MOST_NAMES_LOOKED_UP = 500

# Keyed by digest, so that an entry is never out of date, whichever worker packed the block.
_loaded: dict[str, Block] = {}


@dataclass(frozen=True, eq=False)
class VoteCache:
    blocks: Mapping[int, Block]

    @property
    def digests(self) -> list[tuple[int, str]]:
        return [(number, block.digest) for number, block in sorted(self.blocks.items())]

    @cached_property
    def models(self) -> frozenset[int]:
        """The primary keys of the submissions that have a vote."""
        return frozenset[int]().union(*(block.models for block in self.blocks.values()))

    @cached_property
    def names(self) -> dict[int, str]:
        """Their submission ids, by primary key."""
        names = Submission.objects.values_list("pk", "submission_id")
        is_few = len(self.models) <= MOST_NAMES_LOOKED_UP
        return dict(names.filter(pk__in=self.models) if is_few else names)

    @cached_property
    def keys(self) -> dict[str, int]:
        return {name: key for key, name in self.names.items()}

    @cached_property
    def counted(self) -> Flags:
        return self._column("reason") == 0

    @cached_property
    def counted_ids(self) -> NDArray[np.int64]:
        """The vote behind each row of `battles()`."""
        return self._column("id")[self.counted]

    @property
    def live(self) -> "VoteCache":
        """The votes that were cast here, which alone decide anything."""
        blocks = {number: block.live for number, block in self.blocks.items()}
        return self if blocks == self.blocks else VoteCache(blocks)

    @property
    def has_networks(self) -> bool:
        return any(block.has_networks for block in self.blocks.values())

    def networks(self, voters: int) -> Flags:
        """Which of the first so many voters are networks."""
        flags = np.zeros(max(voters, self._voter.max(initial=0) + 1), dtype=bool)
        flags[self._voter[self._column("by_network")]] = True
        return flags[:voters]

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
        return np.concatenate([np.zeros(0, bool), *parts])

    def totals(self, category: str = "") -> Totals:
        blocks = self.blocks.values()
        return added(block.totals[category] for block in blocks if category in block.totals)

    def categories(self) -> Counter[str]:
        """The number of counted votes in each."""
        names = sorted({name for block in self.blocks.values() for name in block.totals if name})
        return +Counter({name: self.totals(name).counted for name in names})

    def has_long_history(self, running: Iterable[int]) -> bool:
        keys = set(running)
        return len(self.models) - sum(key in self.models for key in keys) >= LONG_HISTORY

    def among(self, models: Iterable[int]) -> "VoteCache":
        """The votes between two of these submissions. Blocks remember it, so it is quick."""
        return self._part(frozenset(models), both_sides=True)

    def involving(self, models: Iterable[int]) -> "VoteCache":
        return self._part(frozenset(models), both_sides=False)

    def recent(self, running: Iterable[int]) -> "VoteCache":
        """Every vote, or in a long history those among the running and their latest opponents.

        Work that follows each vote reads these, so that it does not grow with the history.
        """
        keys = frozenset(running)
        if not self.has_long_history(keys):
            return self
        opponents: dict[int, None] = {}
        for _, block in sorted(self.involving(keys).blocks.items(), reverse=True):
            sides = np.column_stack([block.rows["a"], block.rows["b"]])[block.rows["reason"] == 0]
            latest_first = sides.ravel()[::-1]
            others = latest_first[~np.isin(latest_first, list(keys))]
            opponents |= dict.fromkeys(others.tolist())
            if len(opponents) >= RECENT_OPPONENTS:
                break
        return self.among([*keys, *list(opponents)[:RECENT_OPPONENTS]])

    def battles(self, rows: Flags | None = None, *, with_style: bool = False) -> Battles:
        """The chosen rows that count, with networks capped."""
        battles = self.uncapped_battles(rows, with_style=with_style)
        if not self.has_networks:
            return battles
        return cap_networks(battles, self.networks(len(battles.voters)))

    def battles_among(self, models: Collection[int], category: str, *, with_style: bool) -> Battles:
        """The votes between two of these submissions, weighted as they are among all the votes."""
        among, wider = self.among(models), self.involving(models)
        battles = among.uncapped_battles(among.in_category(category), with_style=with_style)
        if not among.has_networks:
            return battles
        return replace(battles, weight=wider.weights_among(models, category))

    def weights_among(self, models: Collection[int], category: str) -> Floats | None:
        """A vote's weight rests on its own two models' votes, so the rest can pass for one."""
        rows, other = self.in_category(category) & self.counted, len(models)
        places = np.full(max(self.models.union(models)) + 1, other)
        places[list(models)] = range(other)
        a, b, voter = places[self._a[rows]], places[self._b[rows]], self._voter[rows]
        names, voters = tuple(map(str, range(other + 1))), range(voter.max(initial=-1) + 1)
        lumped = Battles(names, a, b, self._column("score")[rows], voter=voter, voters=voters)
        capped = cap_networks(lumped, self.networks(len(voters)))
        return capped.select((a != other) & (b != other)).weight

    def uncapped_battles(self, rows: Flags | None = None, *, with_style: bool = False) -> Battles:
        """Models go by submission id, and sources by primary key."""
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
            prompt=self._column("prompt")[rows],
        )

    def live_counts(self, since: Mapping[int, datetime]) -> dict[int, tuple[int, int]]:
        """Each submission's counted live battles since its time, and their distinct voters."""
        parts = [block.rows for block in self.involving(since).blocks.values()]
        rows = np.concatenate([np.zeros(0, ROW), *parts])
        rows = rows[rows["reason"] == 0]
        starts = np.full(max([*self.models, *since], default=0) + 1, np.inf)
        starts[list(since)] = [moment.timestamp() for moment in since.values()]
        recent = [(side, rows["cast_live_at"] >= starts[side]) for side in (rows["a"], rows["b"])]
        model = np.concatenate([side[chosen] for side, chosen in recent]).astype(np.int64)
        voter = np.concatenate([rows["voter"][chosen] for _, chosen in recent])
        pairs = np.sort((model << 32 | voter)[voter != UNKNOWN_VOTER])
        distinct = pairs[np.diff(pairs, prepend=-1) != 0]
        battles, voters = (np.bincount(m, minlength=len(starts)) for m in (model, distinct >> 32))
        return {key: (int(battles[key]), int(voters[key])) for key in since}

    def _part(self, models: frozenset[int], *, both_sides: bool) -> "VoteCache":
        return VoteCache(
            {
                number: block.part(models, both_sides=both_sides)
                for number, block in self.blocks.items()
                if not block.models.isdisjoint(models)
            }
        )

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
