"""`python -m inference.training JOB_FOLDER` runs a job, or resumes it."""

import argparse
import logging
import os
import re
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
from filelock import FileLock

from inference.artifacts.disk import remove_folder
from inference.engines.transformers.__main__ import ENVIRONMENT
from inference.engines.transformers.errors import UnusableModel, first_line
from inference.errors import PermanentError
from inference.start_up import long_lived_objects
from inference.training.job import Failure, Job, Progress, Result, Spec
from inference.training.split import split_pairs

# TRL would report each run to the hub.
OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
QUIET = {"HF_DATASETS_DISABLE_PROGRESS_BARS": "1"}
# torch and safetensors raise these faults under several types.
OUT_OF_MEMORY = re.compile("MemoryError|out of memory|allocate memory|not fit in the memory")
DISK_FULL = re.compile("No space left|quota exceeded")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m inference.training", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parent", type=int, metavar="PID", help="end when this process has")
    options = parser.parse_args()
    job = Job(options.folder.absolute())
    if (spec := job.read(Spec)) is None:
        parser.error(f"{job.folder} holds no job")
    if options.parent:
        threading.Thread(target=_end_with, args=(options.parent,), daemon=True).start()
    _give_way(spec.niceness)
    one_gpu = {"CUDA_VISIBLE_DEVICES": "0"}
    os.environ.update(ENVIRONMENT | QUIET | one_gpu | dict(os.environ) | OFFLINE)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    with FileLock(job.folder / ".lock"):
        outcome = run(job, spec)
    sys.exit(outcome.reason if isinstance(outcome, Failure) else 0)


def run(job: Job, spec: Spec) -> Result | Failure:
    if not (outcome := job.read(Result) or job.read(Failure)):
        outcome = _attempt(job, spec)
        job.write(outcome)
    _remove_work(job)
    return outcome


def _attempt(job: Job, spec: Spec) -> Result | Failure:
    try:
        job.write((job.read(Progress) or Progress()).model_copy(update={"phase": "loading"}))
        split = split_pairs(job.pairs(), spec.options.seed)
        with long_lived_objects():
            from inference.training.fitting.run import train

        return train(job, spec, split)
    except Exception as error:
        if not isinstance(error, PermanentError):
            logging.getLogger(__name__).exception("Training failed")
        # First, so that a full disk has room for the reason.
        remove_folder(job.unfinished_model)
        remove_folder(job.model)
        job.unfinished_checkpoint.unlink(missing_ok=True)
        return Failure(reason=_explain(error))


def _explain(error: Exception) -> str:
    if isinstance(error, PermanentError):
        return str(error)
    if OUT_OF_MEMORY.search(said := f"{type(error).__name__} {error}"):
        return "Training ran out of memory; choose a smaller base, or lower max_tokens."
    if DISK_FULL.search(said):
        return "The disk filled up during training; make room, or choose a smaller base."
    if isinstance(error, UnusableModel):
        return f"{first_line(error)}; choose another base."
    return f"Training failed ({first_line(error)}); try another base."


def _remove_work(job: Job) -> None:
    """The pairs are voters' text, which erasure would not find here."""
    for file in (job.pairs_file, job.checkpoint, job.unfinished_checkpoint):
        file.unlink(missing_ok=True)


def _give_way(niceness: int) -> None:
    """Battles get the processor first, and when memory runs out, the kernel ends this process."""
    os.nice(niceness)
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def _end_with(pid: int) -> None:
    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(2)


if __name__ == "__main__":
    main()
