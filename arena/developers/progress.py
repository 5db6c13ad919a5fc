"""A submission's stages, as its owner sees them."""

from dataclasses import dataclass
from itertools import groupby

from arena.developers.wording import in_form_words
from arena.submissions.models import StageRun, Status, Submission
from arena.submissions.pipeline.plan import stages_of

MAX_EARLIER_RUNS = 10


@dataclass(frozen=True)
class Step:
    stage: str
    row: StageRun | None = None

    @property
    def label(self) -> str:
        return self.stage.replace("_", " ").capitalize()

    @property
    def detail(self) -> str:
        return in_form_words(self.row.detail) if self.row else ""

    @property
    def state(self) -> str:
        return self.row.state if self.row else "upcoming"


def is_under_way(submission: Submission) -> bool:
    return submission.status == Status.PENDING or submission.is_tearing_down


def current_steps(submission: Submission) -> list[Step]:
    """The latest run, with the stages that it has yet to reach."""
    rows = {row.stage: row for row in submission.stage_runs.filter(run=submission.run)}
    names = [stage.name for stage in stages_of(submission)] if is_under_way(submission) else rows
    return [Step(name, rows.get(name)) for name in names]


def earlier_runs(submission: Submission) -> list[list[Step]]:
    """Newest first."""
    rows = submission.stage_runs.filter(
        run__lt=submission.run, run__gte=submission.run - MAX_EARLIER_RUNS
    ).order_by("-run", "id")
    runs = groupby(rows, key=lambda row: row.run)
    return [[Step(row.stage, row) for row in run] for _, run in runs]
