"""Makes each training's process and files match its row, and the row show their progress."""

import math

from django.db.models import Q
from django.utils import timezone

from arena.battles.turns.leases import is_replying
from arena.core.leases import hold_lease
from arena.evaluations.running.traffic import BATTLING
from arena.training import states
from arena.training.folders import job_of, model_folder, with_work_folders, work_folder
from arena.training.models import State, Training
from arena.training.running import process
from inference.artifacts.disk import remove_folder
from inference.training.job import Failure, Progress, Result, Spec

PHASES = {
    "loading": "Loading the base.",
    "training": "Step {step:,} of {total_steps:,}.",
    "evaluating": "Testing it on the held-out votes.",
    "saving": "Saving the model.",
}


def sync_trainings() -> None:
    """It never waits for a training, so it can run on the quick queue."""
    keys = with_work_folders()
    rows = Training.objects.filter(Q(placement__isnull=False) | Q(pk__in=keys))
    states_now = dict(rows.values_list("pk", "state"))
    for pk in sorted(keys | states_now.keys()):
        if states_now.get(pk) != State.QUEUED:
            with hold_lease(f"training:{pk}") as claim:
                if claim:
                    _sync(pk)


def stop_trainings() -> None:
    """For shutdown, once the workers have gone. They resume with the next worker."""
    for pk in with_work_folders():
        process.stop(pk)


def _sync(pk: int) -> None:
    training = Training.objects.filter(pk=pk).first()
    if training and training.state == State.RUNNING:
        _keep_running(training)
        training.refresh_from_db()
    if training and training.is_open:
        return
    process.stop(pk)
    if training:
        states.release_room(training)
        if not training.has_model:  # It was cancelled just as its model was put in place.
            remove_folder(model_folder(training))
    remove_folder(work_folder(pk))


def _keep_running(training: Training) -> None:
    job = job_of(training)
    if job.read(Spec) is None:
        return
    # Before the files are read: a process that is gone has written all that it will.
    processes = process.processes_of(training)
    result, failure, progress = job.read(Result), job.read(Failure), job.read(Progress)
    progress = progress or Progress()
    _show(training, progress)
    if result:
        _collect(training, result)
    elif failure:
        states.fail(training, failure.reason)
    elif processes:
        # While it loads, a pause would pass for a chat template that takes too long.
        is_busy = progress.phase == "training" and is_replying()
        is_paused = process.give_way(training, processes, is_busy=is_busy)
        doing = PHASES[progress.phase].format(**dict(progress))
        states.update(training, detail=BATTLING if is_paused else doing)
    else:
        _start(training)


def _show(training: Training, progress: Progress) -> None:
    """A resumed process repeats the steps since its checkpoint, and those are no progress."""
    if progress.fraction > training.progress:
        losses = [[step, loss] for step, loss in progress.losses if math.isfinite(loss)]
        states.update(training, progress=progress.fraction, losses=losses, failures=0)


def _start(training: Training) -> None:
    if cause := process.cause_of_death(training):
        process.stop(training.pk)
        states.put_off(training, cause, advice="choose a smaller base, or narrow the filters")
    if training.is_open and (training.retry_at is None or training.retry_at <= timezone.now()):
        process.start(training)


def _collect(training: Training, result: Result) -> None:
    process.stop(training.pk)
    model, folder = job_of(training).model, model_folder(training)
    if model.is_dir():  # Or else a worker that has died got this far.
        remove_folder(folder)
        folder.parent.mkdir(mode=0o700, exist_ok=True)
        model.rename(folder)
    states.finish(training, result)
