"""From new votes to a published leaderboard."""

import logging
import time

from django.utils import timezone

from arena.accounts.access import require_operator
from arena.accounts.models import User
from arena.battles.matchmaking import store_pair_weights
from arena.battles.models import VoteChange
from arena.core.audit import record_action
from arena.core.database import write_transaction
from arena.core.leases import Claim, hold_lease
from arena.leaderboard.compute.history import record_history
from arena.leaderboard.compute.inputs import current_inputs, signature_of
from arena.leaderboard.compute.snapshots import insert_in_batches, publish, write_draft
from arena.leaderboard.models import Rebuild, Snapshot
from arena.leaderboard.retirement.risk import risks_of
from arena.leaderboard.standings import latest_snapshot
from arena.leaderboard.vote_cache.loading import load_vote_cache, stored_digests
from arena.leaderboard.vote_cache.packing import absorb_changes, mark_stale_blocks
from ratings.matchmaking import pair_weights

logger = logging.getLogger(__name__)


def recompute_ratings() -> bool:
    """Publishes the plain leaderboard, unless it is up to date or another worker is at it."""
    if not _is_due():
        return False
    with hold_lease("ratings") as claim:
        if claim is None or not _is_due():
            return False
        _recompute(claim)
    return True


@write_transaction()
def request_rebuild(*, actor: User | None) -> None:
    """Queues a check of every packed vote against the vote table, and fresh ratings after it."""
    require_operator(actor)
    Rebuild.objects.create()
    if actor is not None:
        record_action(actor, "rebuild ratings")


def rebuild_ratings() -> None:
    """Serves all waiting requests at once. It has its own lease, so new votes do not wait."""
    with hold_lease("ratings:rebuild") as claim:
        waiting = list(Rebuild.objects.filter(finished_at=None).values_list("pk", flat=True))
        if claim is None or not waiting:
            return
        stale = mark_stale_blocks()
        with write_transaction():
            Rebuild.objects.filter(finished_at__isnull=False, pk__lt=max(waiting)).delete()
            Rebuild.objects.filter(pk__in=waiting).update(finished_at=timezone.now())
    logger.info("Checked the packed votes; %d blocks will be packed again.", stale)


def _is_due() -> bool:
    if VoteChange.objects.exists():
        return True
    latest = latest_snapshot()
    return latest is None or latest.signature != signature_of(stored_digests(), current_inputs())


def _recompute(claim: Claim) -> None:
    started = time.monotonic()
    absorb_changes(claim)
    vote_cache, inputs = load_vote_cache(), current_inputs()
    table = inputs.rate(vote_cache.battles())
    snapshot = Snapshot(
        signature=signature_of(vote_cache.digests, inputs),
        anchor=inputs.anchor_name(table),
        excluded=vote_cache.exclusions(),
    )
    write_draft(snapshot, table, vote_cache.keys)
    risks = risks_of(table, vote_cache, inputs)
    for risk in risks:
        risk.snapshot = snapshot
    insert_in_batches(risks)
    claim.check()
    store_pair_weights(pair_weights(table, [running.model for running in inputs.running]))
    snapshot.seconds = time.monotonic() - started
    publish(snapshot)
    record_history(table, vote_cache.keys, snapshot.created_at)
