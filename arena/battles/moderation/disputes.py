"""Opening and settling disputes. Every change holds the roster's lock, as a retirement does."""

from collections.abc import Sequence

from django.db.models import Max, Q, QuerySet
from django.utils import timezone

from arena.accounts.access import require_operator
from arena.accounts.models import User
from arena.battles.models import Dispute, Vote, Voter
from arena.battles.voters import TRUSTED
from arena.battles.voting.exclusions import derive_reasons
from arena.core.audit import record_action
from arena.core.errors import Conflict
from arena.submissions.lifecycle.roster import roster_lock

State = Dispute.State


def open_disputes() -> QuerySet[Dispute]:
    return Dispute.objects.filter(state=State.OPEN)


def votes_on(dispute: Dispute) -> QuerySet[Vote]:
    """The votes on its model that were cast here."""
    model = dispute.submission_id
    return Vote.objects.filter(Q(submission_a=model) | Q(submission_b=model), battle__isnull=False)


def by_trusted_sources() -> Q:
    return Q(source=None, voter__in=Voter.objects.filter(TRUSTED))


def suspect_votes(dispute: Dispute) -> QuerySet[Vote]:
    """The guests' votes on its model since the shift. Honest ones cannot be told from the rest."""
    votes = votes_on(dispute).filter(pk__gte=dispute.first_vote).exclude(by_trusted_sources())
    return votes if dispute.last_vote is None else votes.filter(pk__lte=dispute.last_vote)


def record_disputes(found: Sequence[Dispute]) -> None:
    """Makes these unsaved ones the open disputes. The caller holds the roster's lock."""
    open_disputes().exclude(submission__in=[each.submission_id for each in found]).update(
        state=State.LAPSED
    )
    for dispute in found:
        # A doubt that comes and goes keeps one page.
        unsettled = Dispute.objects.filter(submission=dispute.submission_id, settled_at=None)
        if earlier := unsettled.order_by("pk").last():
            dispute.pk, dispute.created_at = earlier.pk, earlier.created_at
        dispute.save()
        if earlier is None:
            record_action(None, "open dispute", target=dispute, detail=dispute.reason)


def set_aside_votes(dispute: Dispute, *, actor: User | None, reason: str = "") -> None:
    with roster_lock():
        if settled := _settle(dispute, State.SET_ASIDE, actor):
            _mark_suspects(settled)
            record_action(actor, "set votes aside", target=settled, detail=reason)


def dismiss_dispute(dispute: Dispute, *, actor: User | None, reason: str = "") -> None:
    with roster_lock():
        if settled := _settle(dispute, State.DISMISSED, actor):
            record_action(actor, "dismiss dispute", target=settled, detail=reason)


def reopen_dispute(dispute: Dispute, *, actor: User | None, reason: str = "") -> None:
    """It takes the place of any later dispute about the model that is still unsettled."""
    require_operator(actor)
    with roster_lock():
        dispute = Dispute.objects.get(pk=dispute.pk)
        if not dispute.is_settled:
            return
        Dispute.objects.filter(submission=dispute.submission_id, settled_at=None).update(
            state=State.LAPSED, settled_at=timezone.now()
        )
        Dispute.objects.filter(pk=dispute.pk).update(
            state=State.OPEN, settled_at=None, last_vote=None
        )
        votes = votes_on(dispute).filter(pk__gte=dispute.first_vote)
        votes.filter(set_aside_by=dispute).update(set_aside_by=None)
        for other in Dispute.objects.filter(
            state=State.SET_ASIDE, last_vote__gte=dispute.first_vote
        ):
            _mark_suspects(other)
        derive_reasons(votes)
        record_action(actor, "reopen dispute", target=dispute, detail=reason)


def _settle(dispute: Dispute, state: str, actor: User | None) -> Dispute | None:
    """None if it is settled in this way already."""
    require_operator(actor)
    dispute = Dispute.objects.get(pk=dispute.pk)
    if dispute.state == state:
        return None
    if dispute.settled_at is not None:
        raise Conflict("This dispute is closed. If it was settled wrongly, undo that first.")
    dispute.state, dispute.settled_at = state, timezone.now()
    dispute.last_vote = Vote.objects.aggregate(last=Max("pk"))["last"]
    dispute.save()
    return dispute


def _mark_suspects(dispute: Dispute) -> None:
    votes = suspect_votes(dispute)
    if votes.filter(set_aside_by=None).update(set_aside_by=dispute):
        derive_reasons(votes)
