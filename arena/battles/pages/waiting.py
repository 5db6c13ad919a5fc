"""What the arena is doing while it has too few models for a battle."""

from dataclasses import dataclass

from arena.submissions.availability import battle_ready
from arena.submissions.models import ACTIVE, StageRun, Submission

MOST_LISTED = 12


@dataclass(frozen=True)
class Arrival:
    submission_id: str
    name: str
    is_ready: bool
    doing: str
    bytes_done: int | None = None
    bytes_total: int | None = None


def arrivals() -> list[Arrival]:
    ready = set(battle_ready().values_list("pk", flat=True))
    active = list(Submission.objects.filter(status__in=ACTIVE).order_by("id")[:MOST_LISTED])
    unfinished = StageRun.objects.filter(submission__in=active, finished_at=None).defer("log")
    stages = {(stage.submission_id, stage.run): stage for stage in unfinished}
    return [
        _arrival(submission, submission.pk in ready, stages.get((submission.pk, submission.run)))
        for submission in active
        if not (submission.is_helper and submission.is_running)
    ]


def _arrival(submission: Submission, is_ready: bool, stage: StageRun | None) -> Arrival:
    known = submission.submission_id, submission.label, is_ready
    if is_ready:
        return Arrival(*known, "Ready")
    if submission.benched_at:
        return Arrival(*known, "Answers only for a blend")
    if submission.is_running:
        return Arrival(*known, "Deployed, but not able to battle yet")
    if stage is None:
        return Arrival(*known, "Queued")
    doing = f"Stage: {stage.stage.replace('_', ' ')}"
    return Arrival(*known, doing, stage.bytes_done, stage.bytes_total)
