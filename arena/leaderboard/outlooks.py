"""What the retirement policy makes of each running model, and who has left."""

from django.db.models import F, QuerySet

from arena.leaderboard.basis import Basis, current_basis
from arena.leaderboard.ledger import Ledger
from arena.leaderboard.models import Outlook
from arena.leaderboard.packing import current_ledger
from arena.leaderboard.standings import latest_snapshot_key
from arena.submissions.models import RUNNING, Status, StatusChange, Submission
from ratings import Table
from ratings.retirement import Contender, judge

IN_A_BLEND = "A running blend needs it."


def outlooks_of(table: Table, ledger: Ledger, basis: Basis) -> list[Outlook]:
    """Unsaved, and in the order of the entrants."""
    if not basis.entrants:
        return []
    counts = ledger.live_counts({each.key: each.activated_at for each in basis.entrants})
    contenders = [
        Contender(each.model, each.protected or each.in_a_blend, each.healthy, *counts[each.key])
        for each in basis.entrants
    ]
    verdicts = judge(table, contenders, basis.policy)
    return [
        Outlook(
            submission_id=entrant.key,
            action=verdict.action.value,
            reason=IN_A_BLEND if entrant.in_a_blend and not entrant.protected else verdict.reason,
            bar=verdict.bar or "",
            gap=verdict.gap,
            error=verdict.error,
            battles=verdict.battles,
            voters=verdict.voters,
            battles_left=verdict.battles_left,
        )
        for entrant, verdict in zip(basis.entrants, verdicts, strict=True)
    ]


def latest_outlooks() -> QuerySet[Outlook]:
    """The furthest below the bar first."""
    outlooks = Outlook.objects.filter(
        snapshot=latest_snapshot_key(), submission__status__in=RUNNING
    )
    return outlooks.select_related("submission").order_by(F("gap").asc(nulls_last=True), "pk")


def preview_outlooks() -> list[Outlook]:
    """As of this moment, with every vote that no worker has seen yet. It stores nothing."""
    ledger, basis = current_ledger(), current_basis()
    outlooks = outlooks_of(basis.rate(ledger.battles()), ledger, basis)
    submissions = Submission.objects.in_bulk([each.submission_id for each in outlooks])
    for outlook in outlooks:
        outlook.submission = submissions[outlook.submission_id]
    return sorted(outlooks, key=lambda each: (each.gap is None, each.gap))


def departures() -> QuerySet[StatusChange]:
    """Every time a model left the arena, newest first. The policy's own have evidence."""
    changes = StatusChange.objects.filter(previous_status__in=RUNNING, status=Status.INACTIVE)
    return changes.select_related("submission").order_by("-pk")
