"""The helpers and blend members that a submission needs."""

from django.db.models import Q, QuerySet

from arena.submissions.models import ACTIVE, BlendMember, Submission


def dependencies_of(submission: Submission) -> QuerySet[Submission]:
    helpers = filter(None, (submission.reward_model_id, submission.guard_model_id))
    members = BlendMember.objects.filter(blend=submission).values("member")
    return Submission.objects.filter(Q(pk__in=list(helpers)) | Q(pk__in=members)).order_by("id")


def dependents_of(submission: Submission) -> QuerySet[Submission]:
    """The active submissions that need this one."""
    blends = BlendMember.objects.filter(member=submission).values("blend")
    needing = Q(reward_model=submission) | Q(guard_model=submission) | Q(pk__in=blends)
    return Submission.objects.filter(needing, status__in=ACTIVE).order_by("id")


def needed_ids() -> set[int]:
    """Primary keys of all that an active submission needs. These are never auto-retired."""
    rows = Submission.objects.filter(status__in=ACTIVE).values_list(
        "reward_model", "guard_model", "members__member"
    )
    return {pk for row in rows for pk in row if pk is not None}
