"""What a stage is, and what it is given while it runs."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from django.db.models import QuerySet
from django.utils import timezone

from arena.core.leases import Claim
from arena.submissions.lifecycle.roster import roster_lock
from arena.submissions.models import Artifact, StageRun, Submission
from inference.errors import PermanentError
from inference.validation import storable

logger = logging.getLogger(__name__)

MAX_LOG_LENGTH = 20_000
PROGRESS_SECONDS = 1.0


class Done:
    """The next stage may begin."""


@dataclass(frozen=True)
class Wait:
    """Run this stage again after `seconds`, or sooner if woken. It costs no attempt."""

    reason: str
    seconds: float


# A stage that fails raises `RetryableError` or `PermanentError`.
StageResult = Done | Wait


class Superseded(Exception):
    """The submission was cancelled or given up on while the stage ran."""


@dataclass(frozen=True)
class Stage:
    name: str
    work: Callable[["Attempt"], StageResult]  # Safe to repeat from any point.
    deadline_seconds: float  # For one attempt.
    max_attempts: int | None  # None: until it succeeds.


class Attempt:
    """One try at one stage. All that it writes goes to that stage's own row."""

    def __init__(self, submission: Submission, stage: Stage, row: StageRun, claim: Claim) -> None:
        self.submission = submission
        self.stage = stage
        self.row = row
        self._claim = claim
        self._deadline = time.monotonic() + stage.deadline_seconds
        self._next_progress = 0.0

    @property
    def artifact(self) -> Artifact:
        assert self.submission.artifact is not None, "The validate stage sets it."
        return self.submission.artifact

    @property
    def remaining_seconds(self) -> float:
        return self._deadline - time.monotonic()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The roster lock, provided that this run is still wanted and still this worker's."""
        with roster_lock():
            self._check_wanted()
            yield

    def checkpoint(self) -> None:
        self._check_wanted()
        if self.remaining_seconds <= 0:
            raise self.overdue()

    def overdue(self) -> PermanentError:
        return PermanentError(
            f"The {self.stage.name} stage took more than {self.stage.deadline_seconds:g} seconds;"
            " submit a smaller or faster model."
        )

    def log(self, line: str) -> None:
        line = storable(line)
        log = f"{self.row.log}{timezone.now():%Y-%m-%d %H:%M:%S} {line}\n"
        self.update_row(log=log[-MAX_LOG_LENGTH:])
        context = {"submission_id": self.submission.submission_id}
        logger.info("%s %s: %s", self.submission, self.stage.name, line, extra=context)

    def progress(self, done: int, total: int) -> None:
        if done == total or time.monotonic() >= self._next_progress:
            self._next_progress = time.monotonic() + PROGRESS_SECONDS
            self.checkpoint()
            self.update_row(bytes_done=done, bytes_total=total)

    def update_row(self, **changes: object) -> None:
        with self.locked():
            StageRun.objects.filter(pk=self.row.pk).update(**changes)
        vars(self.row).update(changes)

    def update_submission(self, **changes: object) -> None:
        with self.locked():
            self._wanted().update(**changes)
        for name, value in changes.items():
            setattr(self.submission, name, value)

    def _wanted(self) -> QuerySet[Submission]:
        return Submission.objects.filter(pk=self.submission.pk, run=self.row.run).exclude(goal="")

    def _check_wanted(self) -> None:
        self._claim.check()
        if not self._wanted().exists():
            raise Superseded
