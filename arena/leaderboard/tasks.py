from datetime import timedelta

from django.utils import timezone

from arena.core.jobs import enqueue, job
from arena.core.leases import held_leases
from arena.leaderboard.compute.recompute import (
    rebuild_ratings,
    recompute_ratings,
    refit_bases,
    request_rebuild,
)
from arena.leaderboard.compute.throttled_jobs import ThrottledJob
from arena.leaderboard.compute.variants import publish_variants
from arena.leaderboard.imports import tasks as import_tasks  # noqa: F401
from arena.leaderboard.models import Rebuild
from arena.leaderboard.reply_figures import refresh_reply_figures
from arena.leaderboard.retirement.review import review_arena
from arena.leaderboard.slices.labelling import label_languages, offer_labels
from arena.leaderboard.standings import latest_snapshot

REBUILD_EVERY = timedelta(days=1)
THROTTLED_JOBS = {
    each.name: each
    for each in (ThrottledJob("review", review_arena), ThrottledJob("variants", publish_variants))
}


@job(every_seconds=1)
def tick() -> None:
    """A handful of small queries when nothing has changed."""
    recompute_ratings()
    latest = latest_snapshot()
    for name, each in THROTTLED_JOBS.items():
        if each.is_waiting(latest):
            enqueue(run_throttled.name, name)
    if Rebuild.objects.filter(finished_at=None).exists() and not held_leases("ratings:rebuild"):
        enqueue(rebuild.name)


@job(every_seconds=5)
def measure_replies() -> None:
    refresh_reply_figures()


@job(every_seconds=5)
def label_votes() -> None:
    """Not after each vote: a batch of labels costs the ratings one refresh."""
    if (offers := ThrottledJob("labels", offer_labels)).is_waiting(latest_snapshot()):
        offers.run()
    label_languages()


@job()
def run_throttled(name: str) -> None:
    THROTTLED_JOBS[name].run()


@job()
def rebuild() -> None:
    rebuild_ratings()


@job(every_seconds=10)
def refit() -> None:
    refit_bases()


@job(every_seconds=600)
def check_packed_votes() -> None:
    """The database says when one is due, as the scheduler's own count ends at each restart."""
    if not Rebuild.objects.filter(requested_at__gt=timezone.now() - REBUILD_EVERY).exists():
        request_rebuild(actor=None)
