"""The arena's vital signs, which the dashboard, the API and the metrics all show."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from arena.battles.models import Report, Vote, VoteChange, Voter
from arena.battles.moderation.listings import STANDINGS
from arena.battles.turns.leases import live_battles
from arena.core.policy import current_policy
from arena.evaluations.models.runs import OPEN, Run
from arena.leaderboard.models import RetirementRisk
from arena.leaderboard.retirement.risk import latest_risks
from arena.operations.heartbeats import QueueHealth, queue_health
from arena.submissions.availability import battle_ready
from arena.submissions.models import Status, Submission
from ratings.retirement import Action

HOUR = timedelta(hours=1)


@dataclass(frozen=True)
class Overview:
    submissions: dict[str, int]
    models_ready: int
    models_at_risk: int
    live_turns: int
    votes_last_hour: int
    votes_awaiting_rating: int
    open_evaluations: int
    open_reports: int
    flagged_voters: int
    queues: list[QueueHealth]


def current_overview() -> Overview:
    by_status = dict(Submission.objects.values_list("status").annotate(Count("pk")))
    return Overview(
        submissions={status: by_status.get(status, 0) for status in Status.values},
        models_ready=battle_ready().count(),
        models_at_risk=risks_at_risk().count(),
        live_turns=live_battles().count(),
        votes_last_hour=_live_votes_since(timezone.now() - HOUR).count(),
        votes_awaiting_rating=VoteChange.objects.count(),
        open_evaluations=Run.objects.filter(state__in=OPEN).count(),
        open_reports=Report.objects.filter(resolved_at=None).count(),
        flagged_voters=Voter.objects.filter(STANDINGS["flagged"]).count(),
        queues=queue_health(),
    )


def risks_at_risk() -> QuerySet[RetirementRisk]:
    return latest_risks().exclude(action=Action.KEEP.value)


def short_of_sources() -> QuerySet[RetirementRisk]:
    """The models below the bar that have had their battles, but from too few sources."""
    policy = current_policy()
    return risks_at_risk().filter(battles__gte=policy.min_battles, voters__lt=policy.min_voters)


def votes_by_hour(hours: int = 24) -> list[tuple[datetime, int]]:
    """For each hour up to now, its end and the votes cast in it."""
    now = timezone.now()
    ends = [now - back * HOUR for back in reversed(range(hours))]
    counts = _live_votes_since(ends[0] - HOUR).aggregate(
        **{
            f"hour{number}": Count("pk", filter=Q(created_at__gt=end - HOUR, created_at__lte=end))
            for number, end in enumerate(ends)
        }
    )
    return list(zip(ends, counts.values(), strict=True))


def _live_votes_since(start: datetime) -> QuerySet[Vote]:
    return Vote.objects.filter(created_at__gt=start, battle__isnull=False)
