"""Asking the workers to look at something now. The reconciler would find it anyway."""

from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from arena.core.jobs import enqueue
from arena.submissions.models import Submission

# After this long without a worker, the message is taken for lost and is sent again.
RESEND_AFTER = timedelta(seconds=10)


def wake(submissions: QuerySet[Submission]) -> None:
    """Queues those that have stages left. The caller holds the roster lock."""
    ids = list(submissions.exclude(goal="").order_by("id").values_list("id", flat=True))
    Submission.objects.filter(id__in=ids).update(wake_at=timezone.now() + RESEND_AFTER)
    for pk in ids:
        enqueue("arena.submissions.tasks.advance", pk, queue="slow")


def request_sync(deployment_name: str) -> None:
    enqueue("arena.submissions.tasks.sync", deployment_name)


def request_deliveries() -> None:
    enqueue("arena.submissions.tasks.deliver")
