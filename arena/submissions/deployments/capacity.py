"""The line of deployments that wait for memory."""

from contextlib import suppress

from django.utils import timezone

from arena.submissions.deployments import hosting
from arena.submissions.lifecycle.dependencies import dependencies_of
from arena.submissions.models import Artifact, Deployment, DeploymentState, Submission
from arena.submissions.queueing import wake
from inference.engines.capacity import Demand, Placement, place
from inference.errors import PermanentError


def demand_of(artifact: Artifact, engine: str) -> Demand:
    """Refuses a model that could not run even alone."""
    engines = hosting.engines()
    demand = engines.demand(engines[engine], artifact.model_info, artifact.quantization or None)
    _place(demand, [])
    return demand


def check_room_beside_helpers(submission: Submission, demand: Demand) -> None:
    """Its helpers cannot be removed while it waits, so their room would never come free."""
    servers = Deployment.objects.filter(pk__in=dependencies_of(submission).values("deployment"))
    placements = servers.exclude(artifact=submission.artifact).values_list("placement", flat=True)
    if _place(demand, [Placement.model_validate(each) for each in placements if each]) is None:
        raise PermanentError(
            "The model does not fit beside its helpers; choose a smaller one of either."
        )


def reservations() -> list[Placement]:
    rows = Deployment.objects.filter(placement__isnull=False).values_list("placement", flat=True)
    return [Placement.model_validate(row) for row in rows]


def admit_waiting() -> None:
    """Reserves room, oldest first. The caller holds the roster lock.

    A model that does not fit yet lets smaller ones pass: the best models never retire, so the
    room that it waits for may never come.
    """
    reserved = reservations()
    line = Deployment.objects.filter(state=DeploymentState.WAITING).select_related("artifact")
    for deployment in line.order_by("queued_at", "id"):
        with suppress(PermanentError):  # The budget has shrunk; its pipeline will say so.
            if placement := _place(demand_of(deployment.artifact, deployment.engine), reserved):
                reserved.append(placement)
                _admit(deployment, placement)


def place_in_line(deployment: Deployment) -> int:
    line = Deployment.objects.filter(state=DeploymentState.WAITING)
    return line.filter(queued_at__lt=deployment.queued_at or timezone.now()).count() + 1


def _place(demand: Demand, reserved: list[Placement]) -> Placement | None:
    return place(demand, hosting.engines().machine, reserved, whole_gpus=hosting.in_cluster())


def _admit(deployment: Deployment, placement: Placement) -> None:
    deployment.state = DeploymentState.STARTING
    deployment.placement = placement.model_dump(mode="json")
    deployment.save(update_fields=["state", "placement"])
    wake(deployment.submissions.all())
