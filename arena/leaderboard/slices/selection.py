"""Which votes a board, a comparison or an export covers."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
from django.db.models import QuerySet, TextField, Value
from django.db.models.functions import Concat

from arena.battles.models import Vote
from arena.battles.moderation.listings import in_category
from arena.leaderboard.vote_cache.blocks import Block
from arena.leaderboard.vote_cache.loading import VoteCache
from ratings.formats.labels import fold


@dataclass(frozen=True)
class Slice:
    """Votes that match every field that is set. `SliceForm` makes one from what a user typed.

    Labels are in their folded spelling. `since` is inside the range, and `until` just past it.
    """

    category: str = ""
    tag: str = ""
    language: str = ""
    topic: str = ""
    since: datetime | None = None
    until: datetime | None = None

    def of_cache(self, vote_cache: VoteCache) -> VoteCache:
        """For rating. Take `.live` first where the result decides anything."""
        if self == EVERYTHING:
            return vote_cache
        parts = {number: self._of_block(block) for number, block in vote_cache.blocks.items()}
        return VoteCache({number: part for number, part in parts.items() if len(part.rows)})

    def of_table(self, votes: QuerySet[Vote]) -> QuerySet[Vote]:
        """The same votes as rows, for exports."""
        wanted = {
            "language": self.language,
            "topic": self.topic,
            "created_at__gte": self.since,
            "created_at__lt": self.until,
        }
        votes = votes.filter(**{name: value for name, value in wanted.items() if value})
        if self.tag:
            fenced = Concat(Value(","), "tags", Value(","), output_field=TextField())
            votes = votes.alias(fenced_tags=fenced).filter(fenced_tags__contains=f",{self.tag},")
        return votes.filter(in_category(self.category)) if self.category else votes

    def _of_block(self, block: Block) -> Block:
        chosen = np.ones(len(block.rows), bool)
        for column in ("category", "language", "topic"):
            if name := getattr(self, column):
                codes = [code for code, label in enumerate(block.labels) if label == name]
                chosen &= np.isin(block.rows[column], codes)
        if self.tag:
            codes = [code for code, tags in enumerate(block.labels) if self.tag in tags.split(",")]
            chosen &= np.isin(block.rows["tags"], codes)
        if self.since:
            chosen &= block.rows["cast_at"] >= self.since.timestamp()
        if self.until:
            chosen &= block.rows["cast_at"] < self.until.timestamp()
        return block if chosen.all() else Block(block.labels, block.rows[chosen])


EVERYTHING = Slice()


def tagged_votes(vote_cache: VoteCache, tag: str) -> VoteCache:
    """The votes that may decide a tag's champion. Only a product can tag a battle here."""
    return Slice(tag=fold(tag)).of_cache(vote_cache.live)
