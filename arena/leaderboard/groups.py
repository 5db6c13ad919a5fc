"""Groups of models that never met are numbered by size, so an imported one may be the first."""

from django.db.models import Count, Q

from arena.leaderboard.models import Snapshot, Standing
from arena.submissions.models import RUNNING, Status


def own_group(snapshot: Snapshot | None) -> int | None:
    """The group with the most of this arena's running models, or else of its past ones."""
    if snapshot is None:
        return None
    keys = [snapshot.pk, snapshot.base_id or snapshot.pk]
    groups = (
        Standing.objects.filter(snapshot__in=keys, superseded=False)
        .exclude(submission__status=Status.EXTERNAL)
        .values("group")
        .annotate(running=Count("pk", filter=Q(submission__status__in=RUNNING)), size=Count("pk"))
        .order_by("-running", "-size", "group")
    )
    return next((each["group"] for each in groups[:1]), None)
