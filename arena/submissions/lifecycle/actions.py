"""What owners, operators and the arena itself can do to a submission."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.utils import timezone

from arena.accounts.access import is_operator, require_operator
from arena.accounts.models import User
from arena.core.audit import actor_name, record_action
from arena.core.errors import Conflict, InvalidInput
from arena.submissions.lifecycle import transitions
from arena.submissions.lifecycle.roster import (
    check_quota,
    dependencies_of,
    dependents_of,
    roster_lock,
    spared_ids,
)
from arena.submissions.lifecycle.transitions import make_transition, start_run
from arena.submissions.lookup import may_manage, require_manager
from arena.submissions.models import ACTIVE, Status, Submission
from inference.validation import storable

MAX_REASON_LENGTH = 500
CANCELLED = "It was cancelled before it was deployed."


def activate(submission: Submission, *, actor: User | None, reason: str = "") -> Submission:
    with _acting("activate", submission, actor, reason) as row:
        _bring_back(row, Status.DEPLOYED, actor, reason)
    return row


def deactivate(submission: Submission, *, actor: User | None, reason: str = "") -> Submission:
    with _acting("deactivate", submission, actor, reason) as row:
        _remove(row, transitions.DEACTIVATE, actor, reason)
    return row


def cancel(submission: Submission, *, actor: User | None, reason: str = "") -> Submission:
    with _acting("cancel", submission, actor, reason) as row:
        _remove(row, _pipeline_exit(row), actor, reason or CANCELLED)
    return row


def teardown(submission: Submission, *, actor: User | None, reason: str = "") -> Submission:
    """The status becomes `torndown` once a worker has deleted the files."""
    with _acting("teardown", submission, actor, reason) as row:
        if row.is_running:
            _remove(row, transitions.DEACTIVATE, actor, reason)
        transitions.TEAR_DOWN.check(row)
        if not row.is_tearing_down:
            start_run(row, Status.TORNDOWN, actor=actor_name(actor), reason=reason)
    return row


def protect(submission: Submission, *, actor: User | None, reason: str = "") -> Submission:
    require_operator(actor)
    with _acting("protect", submission, actor, reason) as row:
        if row.status == Status.INACTIVE:
            _bring_back(row, Status.PROTECTED, actor, reason)
        else:
            make_transition(row, transitions.PROTECT, actor=actor_name(actor), reason=reason)
    return row


def unprotect(submission: Submission, *, actor: User | None, reason: str = "") -> Submission:
    require_operator(actor)
    with _acting("unprotect", submission, actor, reason) as row:
        make_transition(row, transitions.UNPROTECT, actor=actor_name(actor), reason=reason)
    return row


ACTIONS = {
    action.__name__: action
    for action in (activate, deactivate, cancel, teardown, protect, unprotect)
}


def allowed_actions(submission: Submission, user: object) -> list[str]:
    """The names in `ACTIONS` that this user may try, given the status."""
    if not may_manage(user, submission):
        return []
    legal = {
        "activate": [transitions.ACTIVATE],
        "deactivate": [transitions.DEACTIVATE],
        "cancel": [transitions.FAIL],
        "teardown": []
        if submission.is_tearing_down
        else [transitions.DEACTIVATE, transitions.TEAR_DOWN],
    }
    if is_operator(user):
        legal |= {
            "protect": [transitions.PROTECT, transitions.ACTIVATE],
            "unprotect": [transitions.UNPROTECT],
        }
    return [name for name, ways in legal.items() if any(way.allows(submission) for way in ways)]


def retire(submission: Submission, *, reason: str, evidence: dict[str, Any]) -> bool:
    """Auto-retirement. False if it has been protected or removed meanwhile.

    One that a blend needs is benched instead: it keeps running, with no battles of its own.
    """
    with roster_lock():
        row = Submission.objects.get(pk=submission.pk)
        if not transitions.RETIRE.allows(row) or row.benched_at or row.pk in spared_ids():
            return False
        if dependents_of(row).exists():
            Submission.objects.filter(pk=row.pk).update(benched_at=timezone.now())
            record_action(None, "bench submission", target=row, detail=reason)
            return False
        make_transition(row, transitions.RETIRE, reason=reason, evidence=evidence)
        record_action(None, "retire submission", target=row, detail=reason)
    return True


@roster_lock()
def retry(submission: Submission, *, reason: str) -> None:
    """Runs a failed pipeline again, unless it is being torn down or has lost a helper."""
    row = Submission.objects.get(pk=submission.pk)
    if (
        transitions.RETRY.allows(row)
        and not dependencies_of(row).exclude(status__in=ACTIVE).exists()
    ):
        make_transition(row, transitions.RETRY, reason=reason)
        start_run(row, Status.DEPLOYED)


def give_up_on(submission: Submission, reason: str) -> None:
    """Takes out a submission that cannot run, and all that need it. Needs the roster lock."""
    row = Submission.objects.get(pk=submission.pk)
    if row.status not in ACTIVE:
        return
    transition = transitions.DEACTIVATE if row.is_running else _pipeline_exit(row)
    make_transition(row, transition, reason=storable(reason))
    for dependent in dependents_of(row):
        give_up_on(dependent, f"It needs {row}, which could not run; see that submission.")


def check_reason(reason: object) -> str:
    if not isinstance(reason, str) or len(reason) > MAX_REASON_LENGTH or storable(reason) != reason:
        raise InvalidInput({"reason": f"Use plain text of at most {MAX_REASON_LENGTH} characters."})
    return reason


@contextmanager
def _acting(
    action: str, submission: Submission, actor: User | None, reason: str
) -> Iterator[Submission]:
    """Yields the submission as it is now, which nobody else can change meanwhile."""
    require_manager(actor, submission)
    check_reason(reason)
    with roster_lock():
        row = Submission.objects.get(pk=submission.pk)
        yield row
        record_action(actor, f"{action} submission", target=row, detail=reason)


def _pipeline_exit(row: Submission) -> transitions.Transition:
    """A failed submission cannot be activated, so only one that has never run fails."""
    return transitions.CANCEL_ACTIVATION if row.activated_at else transitions.FAIL


def _bring_back(row: Submission, goal: Status, actor: User | None, reason: str) -> None:
    transitions.ACTIVATE.check(row)
    if missing := dependencies_of(row).exclude(status__in=ACTIVE).first():
        raise Conflict(f"{row} needs {missing}, which is {missing.status}.")
    check_quota(actor)
    make_transition(row, transitions.ACTIVATE, actor=actor_name(actor), reason=reason)
    start_run(row, goal)


def _remove(
    row: Submission, transition: transitions.Transition, actor: User | None, reason: str
) -> None:
    transition.check(row)
    if users := ", ".join(map(str, dependents_of(row)[:10])):
        raise Conflict(f"{row} is needed by {users}, which must be deactivated first.")
    make_transition(row, transition, actor=actor_name(actor), reason=reason)
