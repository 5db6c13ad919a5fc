"""One choice of votes and method, which has snapshots of its own."""

from dataclasses import asdict, dataclass

from django.db.models import QuerySet

from arena.leaderboard.models import Snapshot
from arena.leaderboard.vote_cache.loading import VoteCache
from arena.leaderboard.vote_cache.totals import Totals
from ratings import Battles


@dataclass(frozen=True)
class Variant:
    """Its fields are those of `Snapshot`. The plain one has no category and no style control."""

    category: str = ""
    style_control: bool = False

    def snapshots(self) -> QuerySet[Snapshot]:
        return Snapshot.objects.filter(**asdict(self), slice="")

    def totals(self, vote_cache: VoteCache) -> Totals:
        return vote_cache.totals(self.category)

    def has_style(self, vote_cache: VoteCache) -> bool:
        return self.style_control and bool(self.totals(vote_cache).styled)

    def battles(self, vote_cache: VoteCache, *, with_style: bool) -> Battles:
        return vote_cache.battles(vote_cache.in_category(self.category), with_style=with_style)


PLAIN = Variant()
