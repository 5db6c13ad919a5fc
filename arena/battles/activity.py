from collections.abc import Iterable

from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from arena.battles.models import Battle
from arena.submissions.models import Submission


def live_battles() -> QuerySet[Battle]:
    """Those whose replies are arriving."""
    return Battle.objects.filter(replying_until__gt=Now())


def is_replying(submissions: Iterable[Submission] | None = None) -> bool:
    """Whether a voter is waiting for a reply: from one of these submissions, or from any."""
    battles = live_battles()
    if submissions is not None:
        keys = [submission.pk for submission in submissions]
        battles = battles.filter(Q(submission_a__in=keys) | Q(submission_b__in=keys))
    return battles.exists()
