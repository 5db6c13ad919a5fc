"""What the retirement policy makes of each running model, and who has left."""

from django.db.models import F, QuerySet

from arena.core.models import Policy
from arena.leaderboard.compute.inputs import RatingInputs, current_inputs
from arena.leaderboard.models import RetirementRisk
from arena.leaderboard.standings import latest_snapshot_key
from arena.leaderboard.vote_cache.loading import VoteCache
from arena.leaderboard.vote_cache.packing import current_vote_cache
from arena.submissions.models import RUNNING, Status, StatusChange, Submission
from ratings import Table
from ratings.retirement import Contender, judge

BENCHED = "It has left the battles, and runs only because a blend needs it."


def risks_of(table: Table, vote_cache: VoteCache, inputs: RatingInputs) -> list[RetirementRisk]:
    """Unsaved, and in the order of `inputs.running`."""
    if not inputs.running:
        return []
    counts = vote_cache.live_counts({each.key: each.activated_at for each in inputs.running})
    contenders = [
        Contender(each.model, each.protected or each.benched, each.healthy, *counts[each.key])
        for each in inputs.running
    ]
    verdicts = judge(table, contenders, inputs.policy)
    return [
        RetirementRisk(
            submission_id=running.key,
            action=verdict.action.value,
            reason=BENCHED if running.benched and not running.protected else verdict.reason,
            bar=verdict.bar or "",
            gap=verdict.gap,
            error=verdict.error,
            battles=verdict.battles,
            voters=verdict.voters,
            battles_left=verdict.battles_left,
        )
        for running, verdict in zip(inputs.running, verdicts, strict=True)
    ]


def latest_risks() -> QuerySet[RetirementRisk]:
    """The furthest below the bar first."""
    risks = RetirementRisk.objects.filter(
        snapshot=latest_snapshot_key(), submission__status__in=RUNNING
    )
    return risks.select_related("submission").order_by(F("gap").asc(nulls_last=True), "pk")


def preview_risks(policy: Policy | None = None) -> list[RetirementRisk]:
    """As of this moment, with every vote that no worker has seen yet. It stores nothing."""
    vote_cache, inputs = current_vote_cache(), current_inputs(policy)
    recent = vote_cache.recent(each.key for each in inputs.running)
    risks = risks_of(inputs.rate(recent.battles()), vote_cache, inputs)
    submissions = Submission.objects.in_bulk([each.submission_id for each in risks])
    for risk in risks:
        risk.submission = submissions[risk.submission_id]
    return sorted(risks, key=lambda each: (each.gap is None, each.gap))


def retirement_events() -> QuerySet[StatusChange]:
    """Every time a model left the arena, newest first. The policy's own have evidence."""
    changes = StatusChange.objects.filter(previous_status__in=RUNNING, status=Status.INACTIVE)
    return changes.select_related("submission").order_by("-pk")
