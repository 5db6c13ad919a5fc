"""The routing table: the keys, the models and the champions, as this process last read them."""

import asyncio
import math
import time
from contextlib import suppress
from dataclasses import dataclass, field

from arena.core.errors import Conflict, Unavailable
from arena.core.policy import current_policy
from arena.gateway.champions import servable_submissions
from arena.gateway.keys import approved_submissions, live_keys
from arena.gateway.models import Key, Reign
from arena.gateway.state.freshness import attempt, in_background, knowledge, wait_briefly
from arena.leaderboard.standings import standings_of
from arena.providers.budget import over_budget
from arena.submissions.availability import battle_ready
from arena.submissions.models import Submission
from arena.submissions.recipes import recipe_of, with_servers
from inference.chat.recipes import Blend, Recipe, ServedModel
from inference.errors import ModelError

# Past this age, a request waits for a new reading.
STALE_SECONDS = 2.0
# For so long after a request, the table is kept younger than that.
BUSY_SECONDS = 300.0
# An idle process reads too, so that it knows enough when an outage begins.
IDLE_READ_EVERY_SECONDS = 10.0
# Keys are not honoured for ever without a look at whether they were revoked.
LONGEST_OUTAGE_SECONDS = 15 * 60
DATABASE_AWAY = "The arena's database is not available. Try again in a moment."


@dataclass(frozen=True)
class Route:
    """It has no recipe while its server is down."""

    submission: Submission
    recipe: Recipe | None
    is_ready: bool
    is_approved: bool
    abilities: frozenset[str]

    @property
    def name(self) -> str:
        return self.submission.submission_id


@dataclass(frozen=True)
class Table:
    """`routes` has the best first. `champions` go by tag, or by a key's primary key."""

    read_at: float
    keys: dict[str, Key] = field(default_factory=dict)
    routes: dict[str, Route] = field(default_factory=dict)
    champions: dict[str | int, str] = field(default_factory=dict)
    providers_over_budget: frozenset[int] = frozenset()
    duel_share: float = 0.0

    def routes_of(self, key: Key) -> dict[str, Route]:
        named = key.submission_ids
        return {
            name: route
            for name, route in self.routes.items()
            if (route.is_approved if named is None else name in named)
        }


_table: Table | None = None
_reading: asyncio.Task[None] | None = None
_used_at = -math.inf


async def current_table(*, read_after: float = 0.0) -> Table:
    """`read_after` asks for one that is newer than that moment, if the database allows."""
    global _used_at
    _used_at = now = time.monotonic()
    needed = max(read_after, knowledge.changed_at, now - STALE_SECONDS)
    if _table is None or _table.read_at < needed:
        _start_reading()
    # The first wait may be for a reading that began too early.
    for _ in range(2):
        if _table is None:
            await asyncio.wait([_start_reading()])
        elif _table.read_at < needed:
            await wait_briefly(_start_reading())
    if _table is None or now - (knowledge.away_since or now) > LONGEST_OUTAGE_SECONDS:
        raise Unavailable(DATABASE_AWAY)
    return _table


def keep_table_fresh() -> None:
    """Call it once a second, and requests need not wait for a reading."""
    now = time.monotonic()
    is_old = _table is None or now - _table.read_at > IDLE_READ_EVERY_SECONDS
    if is_old or now - _used_at < BUSY_SECONDS:
        _start_reading()


def _start_reading() -> asyncio.Task[None]:
    global _reading
    if _reading is None or _reading.done():
        _reading = in_background(_read())
    return _reading


async def _read() -> None:
    global _table
    if table := await attempt(read_table):
        _table, knowledge.away_since = table, None


def read_table() -> Table:
    started = time.monotonic()
    if not (keys := {key.digest: key for key in live_keys()}):
        return Table(started)
    servable = servable_submissions()
    ranked = list(with_servers(servable).order_by("pk"))
    standings = standings_of(ranked)
    ranked.sort(key=lambda s: (standings[s.pk]["provisional"], standings[s.pk]["rank"] or 10**9))
    ready = set(battle_ready().values_list("pk", flat=True))
    approved = set((approved_submissions() & servable).values_list("pk", flat=True))
    reigns = Reign.objects.filter(until=None).values_list("key", "tag", "submission__submission_id")
    return Table(
        started,
        keys,
        {s.submission_id: _route(s, s.pk in ready, s.pk in approved) for s in ranked},
        {key or tag: name for key, tag, name in reigns},
        frozenset(over_budget().values_list("pk", flat=True)),
        current_policy().duel_share,
    )


def _route(submission: Submission, is_ready: bool, is_approved: bool) -> Route:
    recipe = None
    with suppress(ModelError, Conflict):
        recipe = recipe_of(submission)
    abilities = set(submission.capabilities)
    if isinstance(recipe, Blend):
        members = submission.members.values_list("member__capabilities", flat=True)
        abilities = set.intersection(*map(set, members))
    if "vision" in abilities and not (recipe and _is_hosted(recipe)):
        abilities.add("image links")
    return Route(submission, recipe, is_ready, is_approved, frozenset(abilities))


def _is_hosted(recipe: Recipe) -> bool:
    """The arena's own engines would fetch an image's URL from inside its network."""
    if isinstance(recipe, Blend):
        return any(_is_hosted(member.recipe) for member in recipe.members)
    return isinstance(recipe, ServedModel) and recipe.server.dialect != "generic"
