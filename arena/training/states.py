"""Every change of `Training.state`, one function each. Nothing here touches a process."""

import logging
from datetime import timedelta

from django.utils import timezone

from arena.accounts.access import require_operator
from arena.accounts.models import User
from arena.core.audit import actor_name, record_action
from arena.core.errors import Conflict
from arena.core.jobs import enqueue
from arena.submissions.deployments.capacity import find_room, reservations
from arena.submissions.deployments.states import admit_waiting
from arena.submissions.lifecycle.roster import roster_lock
from arena.training.models import OPEN, State, Training
from arena.training.outcomes import settle
from arena.training.room import describe
from inference.engines.capacity import Demand
from inference.training.job import Result
from inference.validation import storable

logger = logging.getLogger(__name__)

# The pause before each further attempt. One more failure, and the arena gives up.
RETRY_SECONDS = (0, 10, 60)


def request_preparation() -> None:
    enqueue("arena.training.tasks.prepare", queue="slow")


def request_sync() -> None:
    enqueue("arena.training.tasks.sync")


@roster_lock()
def admit(training: Training, demand: Demand) -> bool:
    """Reserves its room, or notes what it waits for. Deployments take free room first."""
    if other := Training.objects.filter(state=State.RUNNING).first():
        update(training, detail=f"Waiting for {other} to end.")
        return False
    if (room := find_room(demand, reservations())) is None:
        update(training, detail=f"Waiting for {describe(demand)}; deactivate a model to free some.")
        return False
    placement = room.model_dump(mode="json")
    return update(training, state=State.RUNNING, placement=placement, failures=0)


@roster_lock()
def finish(training: Training, result: Result) -> None:
    """In one transaction, so that a done training has its submission or its reason."""
    figures = {
        "num_pairs": result.train_pairs,
        "num_held_out": result.held_out_pairs,
        "voters_held_out": result.voters_held_out,
        "accuracy": result.accuracy,
        "accuracy_error": result.accuracy_error,
        "length_baseline": result.length_baseline,
        "beats_baseline": result.beats_baseline,
    }
    if _end(training, State.DONE, progress=1, has_model=True, **figures):
        release_room(training)
        settle(training)


def fail(training: Training, reason: str) -> None:
    if _end(training, State.FAILED, reason=storable(reason)):
        logger.warning("Training %d failed: %s", training.pk, reason)


def put_off(training: Training, cause: str, *, advice: str) -> None:
    """After a fault that another attempt may not meet."""
    cause, failures = storable(cause).removesuffix("."), training.failures + 1
    if failures > len(RETRY_SECONDS):
        fail(training, f"{cause} ({failures} times in a row); {advice}.")
        return
    logger.warning("Training %d is tried again: %s.", training.pk, cause)
    retry_at = timezone.now() + timedelta(seconds=RETRY_SECONDS[failures - 1])
    update(training, failures=failures, retry_at=retry_at, detail=f"{cause}. Trying again.")


@roster_lock()
def cancel_training(training: Training, *, actor: User | None) -> Training:
    """A worker then ends its process. Cancelling it again changes nothing."""
    require_operator(actor)
    if _end(training, State.CANCELLED, reason=f"It was cancelled by {actor_name(actor)}."):
        record_action(actor, "cancel training", target=training)
    training.refresh_from_db()
    if training.state != State.CANCELLED:
        raise Conflict(f"Training {training.pk} has ended already, so it cannot be cancelled.")
    return training


@roster_lock()
def release_room(training: Training) -> None:
    """Call it only after its process has exited."""
    if Training.objects.filter(pk=training.pk, placement__isnull=False).update(placement=None):
        admit_waiting()
        request_preparation()


def update(training: Training, **changes: object) -> bool:
    """False if the training has ended, as when it was cancelled meanwhile."""
    row = Training.objects.filter(pk=training.pk, state__in=OPEN)
    if all(getattr(training, name) == value for name, value in changes.items()):
        return row.exists()
    with roster_lock():
        if is_open := bool(row.update(**changes)):
            vars(training).update(changes)
    return is_open


def _end(training: Training, state: State, **changes: object) -> bool:
    ended = update(training, state=state, detail="", finished_at=timezone.now(), **changes)
    if ended:
        request_sync()
    return ended
