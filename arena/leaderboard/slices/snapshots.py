"""Rates a slice when it is asked for, so that a vote costs the same however many there are."""

import threading
import time
from datetime import timedelta

from django.http import HttpRequest
from django.utils import timezone

from arena.accounts.addresses import address_key
from arena.core.database import write_transaction
from arena.core.errors import RateLimited, Unavailable
from arena.core.rate_limits import enforce_rate_limit
from arena.leaderboard.compute.inputs import current_inputs, signature_of
from arena.leaderboard.compute.snapshots import (
    LONGEST_FULL_FIT,
    SNAPSHOTS_KEPT,
    describe,
    drop,
    standings_for,
    write_draft,
)
from arena.leaderboard.compute.throttled_jobs import REST_PER_SECOND_OF_WORK
from arena.leaderboard.models import Snapshot
from arena.leaderboard.slices.selection import Slice
from arena.leaderboard.standings import latest_snapshot
from arena.leaderboard.vote_cache.loading import load_vote_cache
from ratings import rate

SLICES_KEPT = 100
FITS_PER_ADDRESS = "60/minute"
LONGEST_WAIT_SECONDS = 10
QUICK_FIT_SECONDS = 0.5

# Anyone may ask, so a process gives these fits one core at most.
_fitting = threading.Lock()


def snapshot_of(chosen: Slice, *, style_control: bool, asker: str) -> Snapshot | None:
    """As fresh as the plain board, unless fits are slow or many. `asker` keys the rate limit."""
    if (plain := latest_snapshot()) is None:
        return None
    key = signature_of(chosen, style_control)
    known = _latest(key)
    if known and (known.signature == plain.signature or _is_resting(known)):
        return known
    try:
        # Counted apart, so that a page which polls leaves its reader free to choose another.
        enforce_rate_limit("refreshes" if known else "new filters", asker, FITS_PER_ADDRESS)
        if not _fitting.acquire(timeout=0 if known else LONGEST_WAIT_SECONDS):
            raise Unavailable("Other filters are being rated. Try again in a moment.")
    except (RateLimited, Unavailable):
        if known:
            return known
        raise
    try:
        meanwhile = _latest(key)
        if meanwhile != known:
            return meanwhile
        snapshot = Snapshot(slice=key, style_control=style_control, signature=plain.signature)
        _fit(snapshot, chosen)
    finally:
        _fitting.release()
    _drop_old(key)
    return snapshot


def asker_of(request: HttpRequest) -> str:
    return address_key(request.META.get("REMOTE_ADDR", ""))


def _latest(key: str) -> Snapshot | None:
    return Snapshot.objects.filter(slice=key, published=True).order_by("-pk").first()


def _is_resting(snapshot: Snapshot) -> bool:
    rest = timedelta(seconds=(1 + REST_PER_SECOND_OF_WORK) * snapshot.seconds)
    return snapshot.seconds > QUICK_FIT_SECONDS and timezone.now() < snapshot.created_at + rest


def _fit(snapshot: Snapshot, chosen: Slice) -> None:
    started = time.monotonic()
    votes, inputs = chosen.of_cache(load_vote_cache()), current_inputs()
    totals, running = votes.totals(), [each.model for each in inputs.running]
    battles = votes.battles(with_style=snapshot.style_control and bool(totals.styled))
    table = rate(
        battles,
        min_battles=inputs.policy.min_battles,
        anchor=inputs.anchor if inputs.anchor_name(battles) else None,
        style_control=battles.style is not None,
        current=running,
    )
    describe(snapshot, table)
    snapshot.anchor = inputs.anchor_name(table)
    snapshot.num_battles, snapshot.excluded = totals.counted, totals.exclusions()
    standings, ranges = standings_for(table.rows, table, votes.keys), table.rank_ranges(running)
    for row, standing in zip(table.rows, standings, strict=True):
        if row.model in ranges:
            standing.running_rank_best, standing.running_rank_worst = ranges[row.model]
    write_draft(snapshot, standings)
    snapshot.published, snapshot.seconds = True, time.monotonic() - started
    with write_transaction():
        snapshot.save(update_fields=["published", "seconds"])


def _drop_old(key: str) -> None:
    """A recent draft may be another process's work in hand."""
    slices = Snapshot.objects.exclude(slice="").order_by("-pk")
    drop(slices.filter(slice=key, published=True)[SNAPSHOTS_KEPT:])
    drop(slices.filter(published=True)[SLICES_KEPT:])
    drop(slices.filter(published=False, created_at__lt=timezone.now() - LONGEST_FULL_FIT))
