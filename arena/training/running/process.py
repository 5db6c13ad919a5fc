"""A training's process. Like a model server, it outlives the worker that started it."""

import signal
import time
from contextlib import suppress

import psutil

from arena.training.folders import job_of, work_folder
from arena.training.models import Training
from inference.deployers import supervisor
from inference.deployers.processes import end_processes, marked_processes, start_supervised
from inference.engines.capacity import Placement
from inference.engines.output import failure_line, without_folders
from inference.training.launch import launch

PAUSED_SINCE = "paused-since"
# In an arena that is never quiet, a training would otherwise never end.
PAUSE_SECONDS, TURN_SECONDS = 60, 20


def start(training: Training) -> None:
    placement = Placement.model_validate(training.placement)
    start_supervised(work_folder(training.pk), launch(job_of(training)), placement, {})


def stop(pk: int) -> None:
    """Also forgets how it ended. It has nothing to save: it resumes from its last checkpoint."""
    folder = work_folder(pk)
    end_processes(str(folder), grace_seconds=0)
    for name in (supervisor.PID, supervisor.EXIT_CODE, PAUSED_SINCE):
        (folder / name).unlink(missing_ok=True)


def processes_of(training: Training) -> list[psutil.Process]:
    return marked_processes()[str(work_folder(training.pk))]


def cause_of_death(training: Training) -> str | None:
    """Of a process that is gone. None if it never started, or was stopped by the arena."""
    folder = work_folder(training.pk)
    code = None
    with suppress(FileNotFoundError):
        code = (folder / supervisor.EXIT_CODE).read_text()
    if code is None and not (folder / supervisor.PID).exists():
        return None
    if not code or code == str(-signal.SIGKILL):
        return "The training process was killed, perhaps for lack of memory"
    log = (folder / supervisor.LOG).read_text(errors="replace")
    return f"The training process exited: {without_folders(failure_line(log))}"


def give_way(training: Training, processes: list[psutil.Process], *, is_busy: bool) -> bool:
    """Whether it is paused now. Its low priority alone would not free a GPU or the memory bus."""
    marker, is_paused = work_folder(training.pk) / PAUSED_SINCE, False
    with suppress(OSError):  # On a full disk it just runs on.
        if not is_busy:
            marker.unlink(missing_ok=True)
        elif not marker.exists():
            marker.touch()
        busy_seconds = max(time.time() - marker.stat().st_mtime, 0)
        is_paused = busy_seconds % (PAUSE_SECONDS + TURN_SECONDS) < PAUSE_SECONDS
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(signal.SIGSTOP if is_paused else signal.SIGCONT)
    return is_paused
