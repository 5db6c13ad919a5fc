"""The legal changes of status, and the functions that alone write `status` and `goal`."""

import logging
from dataclasses import dataclass
from typing import Any

from django.utils import timezone

from arena.core.audit import SYSTEM
from arena.core.errors import Conflict
from arena.submissions.lifecycle.roster import dependencies_of, dependents_of
from arena.submissions.lifecycle.webhooks import announce
from arena.submissions.models import ACTIVE, RUNNING, StageState, Status, StatusChange, Submission
from arena.submissions.queueing import request_sync, wake

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Transition:
    verb: str
    sources: tuple[Status, ...]
    target: Status

    def allows(self, submission: Submission) -> bool:
        in_the_way = submission.is_tearing_down and self.target != Status.TORNDOWN
        return submission.status in self.sources and not in_the_way

    def check(self, submission: Submission) -> None:
        if not self.allows(submission):
            state = "being torn down" if submission.is_tearing_down else submission.status
            raise Conflict(f"{submission} is {state}, so it cannot be {self.verb}.")


DEPLOY = Transition("deployed", (Status.PENDING,), Status.DEPLOYED)
DEPLOY_PROTECTED = Transition("deployed", (Status.PENDING,), Status.PROTECTED)
FAIL = Transition("cancelled", (Status.PENDING,), Status.FAILED)
CANCEL_ACTIVATION = Transition("cancelled", (Status.PENDING,), Status.INACTIVE)
PROTECT = Transition("protected", (Status.DEPLOYED,), Status.PROTECTED)
UNPROTECT = Transition("unprotected", (Status.PROTECTED,), Status.DEPLOYED)
DEACTIVATE = Transition("deactivated", RUNNING, Status.INACTIVE)
RETIRE = Transition("retired", (Status.DEPLOYED,), Status.INACTIVE)
ACTIVATE = Transition("activated", (Status.INACTIVE,), Status.PENDING)
RETRY = Transition("tried again", (Status.FAILED,), Status.PENDING)
FETCH_AGAIN = Transition("fetched again", RUNNING, Status.PENDING)
TEAR_DOWN = Transition("torn down", (Status.INACTIVE, Status.FAILED), Status.TORNDOWN)

# For each goal, the transition that follows the last stage.
TO_GOAL = {each.target: each for each in (DEPLOY, DEPLOY_PROTECTED, TEAR_DOWN)}


def make_transition(
    submission: Submission,
    transition: Transition,
    *,
    actor: str = SYSTEM,
    reason: str = "",
    evidence: dict[str, Any] | None = None,
) -> None:
    """The caller holds the roster lock, and read `submission` under it."""
    transition.check(submission)
    previous = submission.status
    changes: dict[str, Any] = {"status": transition.target, "status_reason": reason}
    changes |= {"goal": "", "wake_at": None, "waiting_for": "", "benched_at": None}
    if previous == Status.PENDING and transition.target in RUNNING:
        changes |= {"activated_at": timezone.now(), "failed_replies": 0, "set_aside_until": None}
        wake(dependents_of(submission))
    if transition.target not in ACTIVE and submission.deployment:
        request_sync(submission.deployment.name)
        changes["deployment"] = None
    _end_open_stages(submission, reason)
    _update(submission, changes)
    _record_status(submission, previous=previous, actor=actor, evidence=evidence)
    if transition.target not in ACTIVE:
        _release_members(submission)


def _release_members(blend: Submission) -> None:
    """The policy judges a benched member again once no blend needs it."""
    for member in dependencies_of(blend).exclude(benched_at=None):
        if not dependents_of(member).exists():
            _update(member, {"benched_at": None})


def _record_status(
    submission: Submission, *, previous: str, actor: str, evidence: dict[str, Any] | None = None
) -> None:
    change = StatusChange.objects.create(
        submission=submission,
        previous_status=previous,
        status=submission.status,
        actor=actor,
        reason=submission.status_reason,
        evidence=evidence,
    )
    announce(change)
    summary = f"{submission} is {change.status}. {change.reason}".strip()
    logger.info("%s", summary, extra={"submission_id": submission.submission_id})


def start_first_run(submission: Submission, *, actor: str) -> None:
    """Of a submission that has just been saved. The caller holds the roster lock."""
    _update(submission, {"goal": Status.DEPLOYED, "goal_actor": SYSTEM})
    _record_status(submission, previous="", actor=actor)
    wake(Submission.objects.filter(pk=submission.pk))


def start_run(
    submission: Submission, goal: Status, *, actor: str = SYSTEM, reason: str = ""
) -> None:
    """Has a worker run the stages that lead to `goal`. The caller holds the roster lock."""
    changes = {"goal": goal, "goal_actor": actor, "goal_reason": reason, "run": submission.run + 1}
    _update(submission, changes)
    wake(Submission.objects.filter(pk=submission.pk))


def restart_run(submission: Submission, *, reason: str) -> None:
    """Begins a pipeline anew, towards the same goal. The caller holds the roster lock."""
    _end_open_stages(submission, reason)
    _update(submission, {"run": submission.run + 1, "waiting_for": ""})
    wake(Submission.objects.filter(pk=submission.pk))


def _end_open_stages(submission: Submission, reason: str) -> None:
    submission.stage_runs.filter(finished_at=None).update(
        state=StageState.FAILED, finished_at=timezone.now(), detail=reason
    )


def _update(submission: Submission, changes: dict[str, Any]) -> None:
    for name, value in changes.items():
        setattr(submission, name, value)
    submission.save(update_fields=changes)
