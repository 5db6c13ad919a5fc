from django.db.models import QuerySet

from arena.core.errors import NotFound
from arena.submissions.models import Submission
from arena.training.models import Training
from inference.artifacts.folder import is_folder


def all_trainings() -> QuerySet[Training]:
    """Newest first."""
    return Training.objects.select_related("base", "submission", "created_by")


def find_training(pk: int) -> Training:
    if (training := all_trainings().filter(pk=pk).first()) is None:
        raise NotFound("There is no such training.")
    return training


def training_behind(submission: Submission | None) -> Training | None:
    """The one that made its weights, which later versions of a trained model share."""
    if submission is None or not is_folder(submission.model_repo):
        return None
    return all_trainings().filter(submission__model_repo=submission.model_repo).first()
