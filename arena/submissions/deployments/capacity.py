"""Whether a model fits beside those that run. Nothing here writes."""

from django.utils import timezone

from arena.submissions.deployments import hosting
from arena.submissions.lifecycle.roster import dependencies_of
from arena.submissions.models import Artifact, Deployment, DeploymentState, Submission
from inference.engines.capacity import Demand, Placement, place
from inference.errors import PermanentError


def demand_of(artifact: Artifact, engine: str) -> Demand:
    """Refuses a model that could not run even alone."""
    engines = hosting.engines()
    demand = engines.demand(engines[engine], artifact.model_info, artifact.quantization or None)
    find_room(demand, [])
    return demand


def check_room_beside_helpers(submission: Submission, demand: Demand) -> None:
    """Its helpers cannot be removed while it waits, so their room would never come free."""
    helpers = Deployment.objects.filter(pk__in=dependencies_of(submission).values("deployment"))
    placements = helpers.exclude(artifact=submission.artifact).values_list("placement", flat=True)
    if find_room(demand, [Placement.model_validate(each) for each in placements if each]) is None:
        raise PermanentError(
            "The model does not fit beside its helpers; choose a smaller one of either."
        )


def reservations() -> list[Placement]:
    rows = Deployment.objects.filter(placement__isnull=False).values_list("placement", flat=True)
    return [Placement.model_validate(row) for row in rows]


def place_in_line(deployment: Deployment) -> int:
    line = Deployment.objects.filter(state=DeploymentState.WAITING)
    return line.filter(queued_at__lt=deployment.queued_at or timezone.now()).count() + 1


def find_room(demand: Demand, reserved: list[Placement]) -> Placement | None:
    return place(demand, hosting.engines().machine, reserved, whole_gpus=hosting.in_cluster())
