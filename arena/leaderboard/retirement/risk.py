"""What the retirement policy makes of each running model, and who has left."""

from collections.abc import Sequence

from django.db.models import F, QuerySet

from arena.core.models import Policy
from arena.leaderboard.compute.inputs import RatingInputs, RunningSubmission, current_inputs
from arena.leaderboard.models import RetirementRisk
from arena.leaderboard.standings import latest_snapshot_key
from arena.leaderboard.vote_cache.loading import VoteCache
from arena.leaderboard.vote_cache.packing import current_vote_cache
from arena.submissions.models import RUNNING, Status, StatusChange, Submission
from ratings import Table
from ratings.integrity.review import on_hold
from ratings.retirement import Contender, Verdict, judge

BENCHED = "It has left the battles, and runs only because a blend needs it."
RELIED_ON = "A champion, the judge and the baseline are never retired automatically."


def deciding_votes(vote_cache: VoteCache, inputs: RatingInputs) -> VoteCache:
    """Imported votes have no say in who retires or becomes champion."""
    return vote_cache.live.recent(each.key for each in inputs.running)


def contenders_of(vote_cache: VoteCache, inputs: RatingInputs) -> list[Contender]:
    """In the order of `inputs.running`, which is oldest first."""
    counts = vote_cache.live_counts({each.key: each.activated_at for each in inputs.running})
    return [
        Contender(each.model, each.protected or each.benched, each.healthy, *counts[each.key])
        for each in inputs.running
    ]


def risks_of(table: Table, vote_cache: VoteCache, inputs: RatingInputs) -> list[RetirementRisk]:
    """What holds as of the last review. `table` rates the deciding votes."""
    if not inputs.running:
        return []
    held = {model for doubt in inputs.doubts if doubt.last_vote is None for model in doubt.holds}
    verdicts = judge(table, contenders_of(vote_cache, inputs), inputs.policy)
    return as_risks(on_hold(verdicts, held), inputs)


def as_risks(verdicts: Sequence[Verdict], inputs: RatingInputs) -> list[RetirementRisk]:
    """Unsaved, and in the order of `inputs.running`."""
    return [
        RetirementRisk(
            submission_id=running.key,
            action=verdict.action.value,
            reason=_reason(running, verdict),
            bar=verdict.bar or "",
            gap=verdict.gap,
            error=verdict.error,
            battles=verdict.battles,
            voters=verdict.voters,
            battles_left=verdict.battles_left,
        )
        for running, verdict in zip(inputs.running, verdicts, strict=True)
    ]


def _reason(running: RunningSubmission, verdict: Verdict) -> str:
    if running.is_relied_on:
        return RELIED_ON
    return BENCHED if running.benched and not running.protected else verdict.reason


def latest_risks() -> QuerySet[RetirementRisk]:
    """The furthest below the bar first."""
    risks = RetirementRisk.objects.filter(
        snapshot=latest_snapshot_key(), submission__status__in=RUNNING
    )
    return risks.select_related("submission").order_by(F("gap").asc(nulls_last=True), "pk")


def preview_risks(policy: Policy | None = None) -> list[RetirementRisk]:
    """As of this moment, with every vote that no worker has seen yet. It stores nothing."""
    vote_cache, inputs = current_vote_cache(), current_inputs(policy)
    recent = deciding_votes(vote_cache, inputs)
    risks = risks_of(inputs.rate(recent.battles()), vote_cache, inputs)
    submissions = Submission.objects.in_bulk([each.submission_id for each in risks])
    for risk in risks:
        risk.submission = submissions[risk.submission_id]
    return sorted(risks, key=lambda each: (each.gap is None, each.gap))


def retirement_events() -> QuerySet[StatusChange]:
    """Every time a model left the arena, newest first. The policy's own have evidence."""
    changes = StatusChange.objects.filter(previous_status__in=RUNNING, status=Status.INACTIVE)
    return changes.select_related("submission").order_by("-pk")
