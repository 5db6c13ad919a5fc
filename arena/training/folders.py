"""Where a training's files are. A backup holds its model, and none of its work."""

from pathlib import Path

from django.conf import settings

from arena.submissions.deployments import hosting
from arena.training.models import Training
from inference.training.job import Job


def work_folder(pk: int) -> Path:
    """It holds the voters' text, so it goes as soon as the training has ended."""
    return _root() / str(pk)


def base_folder(training: Training) -> Path:
    return work_folder(training.pk) / "base"


def job_of(training: Training) -> Job:
    return Job(work_folder(training.pk) / "job")


def model_folder(training: Training) -> Path:
    return hosting.trained_folder() / model_name(training.kind, training.pk)


def model_name(kind: str, pk: int) -> str:
    """Of its folder. It becomes the stem of the submission's id."""
    return f"{kind}-{pk}"


def with_work_folders() -> set[int]:
    return {int(path.name) for path in _root().glob("*") if path.name.isdecimal()}


def _root() -> Path:
    return settings.RINGSIDE_HOME / "trainings"
