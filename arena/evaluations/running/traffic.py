"""The work that evaluations give way to."""

from django.conf import settings
from django.db.models import Max

from arena.battles.models import Turn
from arena.battles.turns.leases import is_replying
from arena.submissions.models import (
    HOSTED_TYPES,
    Deployment,
    DeploymentState,
    StageRun,
    StageState,
    Status,
)

DEPLOYING = "Paused while a model is being deployed."
BATTLING = "Paused while voters wait for replies."
PAUSES = (DEPLOYING, BATTLING)


def other_work() -> str:
    """A sentence about what the arena is busy with, or nothing."""
    if is_loading_a_model():
        return DEPLOYING
    stages = StageRun.objects.filter(
        state=StageState.RUNNING,
        submission__status=Status.PENDING,
        submission__submission_type__in=HOSTED_TYPES,
    )
    if _shares_this_machine() and stages.exists():
        return DEPLOYING
    return BATTLING if is_replying() else ""


def is_loading_a_model() -> bool:
    starting = Deployment.objects.filter(state=DeploymentState.STARTING)
    return _shares_this_machine() and starting.exists()


def latest_turn() -> int | None:
    """It changes with every message, however briefly the replies took."""
    return Turn.objects.aggregate(latest=Max("pk"))["latest"]


def _shares_this_machine() -> bool:
    return settings.RINGSIDE_DEPLOYER == "local"
