"""From new votes to a published leaderboard."""

import logging
import time

from django.db.models import Max
from django.utils import timezone

from arena.accounts.access import require_operator
from arena.accounts.models import User
from arena.battles.matchmaking import store_pair_weights
from arena.battles.models import VoteChange
from arena.core.audit import record_action
from arena.core.database import write_transaction
from arena.core.leases import Claim, hold_lease
from arena.leaderboard.compute.bases import variants_to_refit, write_base
from arena.leaderboard.compute.drafts import draft_snapshot
from arena.leaderboard.compute.history import record_history
from arena.leaderboard.compute.inputs import RatingInputs, current_inputs, signature_of
from arena.leaderboard.compute.snapshots import insert_in_batches, publish
from arena.leaderboard.compute.throttled_jobs import rest
from arena.leaderboard.compute.variant import PLAIN
from arena.leaderboard.models import PastSummary, Progress, Rebuild
from arena.leaderboard.retirement.risk import deciding_votes, risks_of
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


def refit_bases() -> None:
    """Makes the full fits that are due. The next tick takes them up, so no vote waits for one."""
    resting = Progress.objects.filter(name="refit", rest_until__gt=timezone.now())
    if not variants_to_refit() or resting.exists():
        return
    with hold_lease("ratings:refit") as claim:
        if claim is None:
            return
        started = time.monotonic()
        try:
            for variant in variants_to_refit():
                claim.check()
                write_base(variant, load_vote_cache(), current_inputs())
        finally:
            rest("refit", started)


def _is_due() -> bool:
    if VoteChange.objects.exists():
        return True
    latest = latest_snapshot()
    return latest is None or latest.signature != _signature(stored_digests(), current_inputs())


def _signature(digests: list[tuple[int, str]], inputs: RatingInputs) -> str:
    """Any variant's new base changes it, which wakes the job that publishes the variants."""
    return signature_of(digests, inputs, PastSummary.objects.aggregate(Max("pk")))


def _recompute(claim: Claim) -> None:
    started = time.monotonic()
    absorb_changes(claim)
    vote_cache, inputs = load_vote_cache(), current_inputs()
    draft = draft_snapshot(PLAIN, vote_cache, inputs, _signature(vote_cache.digests, inputs))
    snapshot = draft.snapshot
    recent = deciding_votes(vote_cache, inputs)
    judged = draft.table if recent is vote_cache else inputs.rate(recent.battles())
    risks = risks_of(judged, vote_cache, inputs)
    for risk in risks:
        risk.snapshot = snapshot
    insert_in_batches(risks)
    claim.check()
    store_pair_weights(pair_weights(draft.table, [running.model for running in inputs.running]))
    snapshot.seconds = time.monotonic() - started
    publish(snapshot)
    record_history(draft.rows, draft.keys, snapshot.created_at)
