"""Which submissions can answer right now."""

import logging
from datetime import timedelta
from functools import cache

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce, Now
from django.utils import timezone

from arena.core.database import write_transaction
from arena.core.models import Policy
from arena.providers.budget import over_budget
from arena.submissions.models import (
    HELPER_TYPES,
    RUNNING,
    BlendMember,
    Deployment,
    DeploymentState,
    Submission,
    SubmissionType,
)
from inference.errors import InputFlagged, OverBudget, PromptTooLong, ReplyBlocked, RequestRejected

logger = logging.getLogger(__name__)

FAILURES_TO_SET_ASIDE = 3
# A prompt can get a request rejected, but so can a provider's empty account.
REJECTIONS_TO_SET_ASIDE = 10
FIRST_REST = timedelta(seconds=15)
LONGEST_REST = timedelta(minutes=10)
# A voter can cause these at will, and must not be able to bench a model with them.
_CAUSED_BY_THE_PROMPT = (PromptTooLong, ReplyBlocked, InputFlagged)


def battle_ready() -> QuerySet[Submission]:
    """One query, however many submissions there are."""
    return _battle_ready().all()


@cache  # Building this query costs more than running it.
def _battle_ready() -> QuerySet[Submission]:
    minimum = Coalesce(Subquery(Policy.objects.values("min_family_friendly_score")[:1]), 0.0)
    return (
        healthy_submissions()
        .exclude(submission_type__in=HELPER_TYPES)
        .filter(benched_at=None)
        .alias(safety=Coalesce("family_friendly_score", 0.0))
        .filter(safety__gte=minimum)
        .order_by("id")
    )


def healthy_submissions() -> QuerySet[Submission]:
    """Running, not set aside, within budget, and with every deployment that they need ready."""
    return _healthy_submissions().all()


@cache  # The workers ask every second.
def _healthy_submissions() -> QuerySet[Submission]:
    broken_members = BlendMember.objects.filter(blend=OuterRef("pk")).filter(~_healthy("member__"))
    has_its_members = ~Q(submission_type=SubmissionType.BLEND) | ~Exists(broken_members)
    return Submission.objects.filter(_healthy(""), has_its_members)


def _healthy(path: str) -> Q:
    down = Deployment.objects.exclude(state=DeploymentState.READY)
    condition = Q(**{f"{path}status__in": RUNNING})
    condition &= ~Q(**{f"{path}set_aside_until__gt": Now()})
    condition &= ~Q(**{f"{path}provider__in": over_budget()})
    for helper in ("", "reward_model__", "guard_model__"):
        condition &= ~Q(**{f"{path}{helper}deployment__in": down})
    return condition


def report_failed_reply(
    submission: Submission, error: Exception, *, is_outage: bool = False
) -> None:
    """Failures in a row set a submission aside, for twice as long each time it fails again.

    An outage, which a control question has confirmed, does so at once.
    """
    if isinstance(error, OverBudget) or (
        isinstance(error, _CAUSED_BY_THE_PROMPT) and not is_outage
    ):
        return
    limit = REJECTIONS_TO_SET_ASIDE if isinstance(error, RequestRejected) else FAILURES_TO_SET_ASIDE
    now = timezone.now()
    with write_transaction():
        row = Submission.objects.select_for_update(no_key=True).get(pk=submission.pk)
        if row.set_aside_until and row.set_aside_until > now:
            return  # Replies that were already under way.
        row.failed_replies += 1
        has_rested = row.set_aside_until is not None
        if is_outage or has_rested or row.failed_replies >= limit:
            if not has_rested:  # The rejections that led here must not lengthen its rests.
                row.failed_replies = FAILURES_TO_SET_ASIDE
            repeats = row.failed_replies - FAILURES_TO_SET_ASIDE
            rest = min(FIRST_REST * 2 ** min(repeats, 16), LONGEST_REST)
            row.set_aside_until = now + rest
            context = {"submission_id": row.submission_id}
            logger.warning("%s is set aside for %d s: %s", row, rest.seconds, error, extra=context)
        row.save(update_fields=["failed_replies", "set_aside_until"])


def report_good_reply(submission: Submission) -> None:
    """Costs no query unless `submission` had failures when it was loaded."""
    if submission.failed_replies:
        with write_transaction():
            rows = Submission.objects.filter(pk=submission.pk)
            rows.update(failed_replies=0, set_aside_until=None)
