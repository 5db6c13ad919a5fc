"""Long histories. A base is a full fit, whose rows of past models many snapshots share.

A new vote refits only the current models, from the base's summary of the past, and writes only
their rows. A background job makes a new base when the past ones have fallen behind.
"""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from functools import lru_cache

import numpy as np
from django.db.models import Max
from django.utils import timezone

from arena.core.database import write_transaction
from arena.leaderboard.compute.history import record_history
from arena.leaderboard.compute.inputs import RatingInputs, signature_of
from arena.leaderboard.compute.snapshots import describe, standings_for, write_draft
from arena.leaderboard.compute.variant import PLAIN, Variant
from arena.leaderboard.models import PastSummary, Snapshot, Standing
from arena.leaderboard.records import pack_records
from arena.leaderboard.vote_cache.loading import VoteCache
from ratings import Row, Table, rate
from ratings.history import QuickFit, Summary, refit, summarise

# How old a base may get, once a full fit would move one of its models by more than so many Elo.
LIFETIME_BY_DRIFT = {10: timedelta(0), 1: timedelta(minutes=5), 0.01: timedelta(hours=1)}
LIFETIME_AFTER_A_CHANGE_OF_MODELS = timedelta(minutes=5)
SUMMARIES_CACHED = 128


@dataclass(frozen=True)
class Update:
    """`keys` holds the current models' primary keys."""

    base: Snapshot
    fit: QuickFit
    keys: dict[str, int]
    refit_after: datetime | None


def newest_bases() -> dict[Variant, int]:
    views = PastSummary.objects.values_list("snapshot__category", "snapshot__style_control")
    return {Variant(*view): key for *view, key in views.annotate(Max("snapshot"))}


def update_of(variant: Variant, vote_cache: VoteCache, inputs: RatingInputs) -> Update | None:
    """None if no base fits these votes, as after an import or the return of a retired model."""
    base = variant.snapshots().filter(past_summary__isnull=False).order_by("-pk").first()
    if base is None:
        return None
    then, summary = _load_summary(base.pk, base.created_at)
    running = {each.model: each.key for each in inputs.running}
    keys, arrivals = then | running, [key for model, key in running.items() if model not in then]
    current = vote_cache.among(keys.values())
    if base.signature != _signature(variant, vote_cache, current, inputs):
        return None
    if arrivals and base.standings.filter(submission__in=arrivals).exists():
        return None
    with_style = variant.has_style(vote_cache)
    battles = vote_cache.battles_among(keys.values(), variant.category, with_style=with_style)
    fit = refit(summary, battles)
    if fit is None or (inputs.anchor_name(fit.table) and not base.anchor):
        return None
    lifetimes = [age for drift, age in LIFETIME_BY_DRIFT.items() if fit.drift > drift]
    if not running.keys() >= set(fit.table.models):
        lifetimes.append(LIFETIME_AFTER_A_CHANGE_OF_MODELS)
    return Update(base, fit, keys, base.created_at + min(lifetimes) if lifetimes else None)


def write_base(variant: Variant, vote_cache: VoteCache, inputs: RatingInputs) -> Table:
    """Makes a full fit. It is stored as a base if the running models form one group in it."""
    started = time.monotonic()
    running = {each.model: each.key for each in inputs.running}
    with_style = variant.has_style(vote_cache)
    battles = variant.battles(vote_cache, with_style=with_style)
    if not battles.num_battles:
        return rate(battles)
    played = {battles.models[place] for place in np.union1d(battles.a, battles.b)}
    anchor = inputs.anchor if inputs.anchor and inputs.anchor[0] in played else None
    table, summary = summarise(
        battles,
        running,
        min_battles=inputs.policy.min_battles,
        anchor=anchor,
        style_control=with_style,
    )
    if summary is None:
        return table
    base = Snapshot(
        **asdict(variant),
        is_base=True,
        signature=_signature(variant, vote_cache, vote_cache.among(running.values()), inputs),
        anchor=inputs.anchor_name(table),
        num_battles=table.num_battles,
        seconds=time.monotonic() - started,
    )
    describe(base, table)
    current = [table[model] for model in summary.models]
    past = [_among_the_past(row, current) for row in table.rows if row.model not in running]
    keys = vote_cache.keys
    write_draft(base, [*standings_for(past, table, keys), *_superseded(current, table, keys)])
    with write_transaction():
        PastSummary.objects.create(snapshot=base, running=running, data=summary.to_bytes())
    if variant == PLAIN:
        record_history(past, keys, timezone.now())
    return table


def variants_to_refit() -> list[Variant]:
    bases = {key: variant for variant, key in newest_bases().items()}
    due = Snapshot.objects.filter(base__in=bases, refit_after__lte=timezone.now())
    return [bases[key] for key in sorted(set(due.values_list("base", flat=True)))]


def _signature(
    variant: Variant, vote_cache: VoteCache, current: VoteCache, inputs: RatingInputs
) -> str:
    """Of the votes that involve a past model, and of the rules."""
    past = variant.totals(vote_cache).checksum_without(variant.totals(current))
    rules = inputs.policy.min_battles, inputs.anchor, inputs.last_rebuild
    return signature_of(past, variant.has_style(vote_cache), rules)


@lru_cache(maxsize=SUMMARIES_CACHED)
def _load_summary(key: int, created_at: datetime) -> tuple[dict[str, int], Summary]:
    """The time only keys the cache, as a restored database hands out the same keys again."""
    stored = PastSummary.objects.get(snapshot=key)
    return stored.running, Summary.from_bytes(stored.data)


def _among_the_past(row: Row, current: Sequence[Row]) -> Row:
    """Readers add the current models to these ranks, wherever those stand by then."""
    rivals = [each for each in current if each.group == row.group]
    return replace(
        row,
        rank=row.rank - sum(each.rank < row.rank for each in rivals),
        rank_best=row.rank_best - sum(each.elo_lower > row.elo_upper for each in rivals),
        rank_worst=row.rank_worst - sum(each.elo_upper >= row.elo_lower for each in rivals),
    )


def _superseded(current: Sequence[Row], table: Table, keys: dict[str, int]) -> list[Standing]:
    """They keep the current models' records against the past, which no new vote changes."""
    standings = standings_for(current, table, keys)
    keys_by_place = np.array([keys[model] for model in table.models])
    places = [table.places[row.model] for row in current]
    for place, standing in zip(places, standings, strict=True):
        standing.superseded = True
        standing.opponents = pack_records(table, place, keys_by_place, without=places)
    return standings
