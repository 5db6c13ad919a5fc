"""Runs a submission's stages in order, from wherever the last worker left off."""

import logging
from contextlib import suppress
from datetime import timedelta

from django.db import Error as DatabaseError
from django.utils import timezone

from arena.core.encryption import UnreadableSecret
from arena.core.leases import Claim, LeaseLost, hold_lease
from arena.submissions.lifecycle import transitions
from arena.submissions.lifecycle.actions import give_up_on
from arena.submissions.lifecycle.roster import roster_lock
from arena.submissions.models import StageRun, StageState, Status, Submission
from arena.submissions.pipeline.plan import stages_of
from arena.submissions.pipeline.stage import Attempt, Done, Stage, Superseded
from inference.errors import PermanentError, RetryableError
from inference.validation import storable

logger = logging.getLogger(__name__)

LEASE_PREFIX = "submission:"
FIRST_PAUSE_SECONDS = 2
LONGEST_PAUSE_SECONDS = 60
# A stage that keeps taking its worker down with it must not be resumed for ever.
MAX_INTERRUPTIONS = 10


def advance_submission(pk: int) -> None:
    """Goes on until the goal is reached, the submission has failed, or a stage must wait."""
    if not Submission.objects.filter(pk=pk).exclude(goal="").exists():
        return
    with hold_lease(f"{LEASE_PREFIX}{pk}") as claim, suppress(LeaseLost):
        if claim is None:
            return
        while True:
            with suppress(Superseded):  # Another run may have taken its place, so look again.
                attempt = _next_attempt(pk, claim)
                if attempt is None or not _run(attempt):
                    return


@roster_lock()
def _next_attempt(pk: int, claim: Claim) -> Attempt | None:
    """Begins the first stage that is not done. With none left, it makes the goal the status."""
    claim.check()
    submission = Submission.objects.select_related("artifact").get(pk=pk)
    if not submission.goal:
        return None
    rows = {row.stage: row for row in submission.stage_runs.filter(run=submission.run)}
    for stage in stages_of(submission):
        row = rows.get(stage.name)
        if row is None or row.state != StageState.DONE:
            return _begin(submission, stage, row, claim)
    transition = transitions.TO_GOAL[Status(submission.goal)]
    transitions.make_transition(
        submission, transition, actor=submission.goal_actor, reason=submission.goal_reason
    )
    return None


def _begin(
    submission: Submission, stage: Stage, row: StageRun | None, claim: Claim
) -> Attempt | None:
    if row is None:
        row = submission.stage_runs.create(
            run=submission.run, stage=stage.name, state=StageState.RUNNING
        )
        return Attempt(submission, stage, row, claim)
    attempt = Attempt(submission, stage, row, claim)
    if row.retry_at and row.retry_at > timezone.now():
        attempt.update_submission(wake_at=row.retry_at)
        return None
    if row.state == StageState.RUNNING:
        if stage.max_attempts and row.attempts - row.faults > MAX_INTERRUPTIONS:
            _fail(attempt, f"The {stage.name} stage kept being interrupted; tell an operator.")
            return None
        attempt.log("Resumed after an interruption.")
    if row.state == StageState.RUNNING or row.retry_at:
        attempt.update_row(attempts=row.attempts + 1)
    attempt.update_row(state=StageState.RUNNING, retry_at=None)
    return attempt


def _run(attempt: Attempt) -> bool:
    """Whether the stage is done."""
    try:
        result = attempt.stage.work(attempt)
    except (Superseded, LeaseLost, DatabaseError):
        raise
    except (PermanentError, UnreadableSecret) as refusal:
        _retry_or_fail(attempt, str(refusal), retryable=False)
    except RetryableError as fault:
        _retry_or_fail(attempt, str(fault), retryable=True)
    except Exception:  # Its text may hold paths or addresses, so only the site's log gets it.
        context = {"submission_id": attempt.submission.submission_id}
        logger.exception("The %s stage broke", attempt.stage.name, extra=context)
        reason = f"The {attempt.stage.name} stage met an error that is in the arena's own log."
        _retry_or_fail(attempt, reason, retryable=True)
    else:
        if isinstance(result, Done):
            _finish(attempt)
            return True
        _pause(attempt, result.reason, result.seconds)
    return False


def _finish(attempt: Attempt) -> None:
    with attempt.locked():
        attempt.update_row(state=StageState.DONE, finished_at=timezone.now(), detail="")
        attempt.update_submission(waiting_for="")


def _retry_or_fail(attempt: Attempt, reason: str, *, retryable: bool) -> None:
    faults, limit = attempt.row.faults + 1, attempt.stage.max_attempts
    if limit and not retryable:
        _fail(attempt, reason)
    elif limit and faults >= limit:
        verb = "activate" if attempt.submission.activated_at else "submit"
        advice = f"{faults} attempts went that way, so {verb} it again once that is fixed"
        _fail(attempt, f"{reason.removesuffix('.')}; {advice}.")
    else:
        seconds = min(FIRST_PAUSE_SECONDS * 2 ** (faults - 1), LONGEST_PAUSE_SECONDS)
        with attempt.locked():
            attempt.update_row(faults=faults, retry_at=timezone.now() + timedelta(seconds=seconds))
            _pause(attempt, f"{reason} Trying again in {seconds} s.", seconds)


def _pause(attempt: Attempt, reason: str, seconds: float) -> None:
    reason = storable(reason)
    with attempt.locked():
        if reason != attempt.row.detail:
            attempt.log(reason)
        attempt.update_row(state=StageState.WAITING, detail=reason)
        wake_at = timezone.now() + timedelta(seconds=seconds)
        attempt.update_submission(waiting_for=reason, wake_at=wake_at)


def _fail(attempt: Attempt, reason: str) -> None:
    with attempt.locked():
        attempt.log(reason)
        give_up_on(attempt.submission, reason)
