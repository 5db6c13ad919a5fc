"""Whether a model fits beside those that run. Nothing here writes."""

from collections.abc import Callable

from django.utils import timezone

from arena.submissions.deployments import hosting
from arena.submissions.deployments.adapters import wanted_adapters
from arena.submissions.lifecycle.roster import dependencies_of
from arena.submissions.models import Artifact, Deployment, DeploymentState, Submission
from inference.engines.base import MAX_ADAPTERS
from inference.engines.capacity import Demand, Placement, beside, fits, place
from inference.errors import PermanentError

_others: list[Callable[[], list[Placement]]] = []


def reserve_beside_deployments(selector: Callable[[], list[Placement]]) -> None:
    """For an app above this one whose processes hold room. Call it once, at the start."""
    _others.append(selector)


def demand_of(artifact: Artifact, engine: str) -> Demand:
    """Of an adapter, with its base. Refuses a model that could not run even alone."""
    engines = hosting.engines()
    quantization = artifact.whole_model.quantization or None
    demand = engines.demand(engines[engine], artifact.model_info, quantization)
    if artifact.base:
        demand += engines[engine].adapter_demand(artifact.adapter_info, on_gpu=demand.gpu_bytes > 0)
    find_room(demand, [])
    return demand


def check_room_beside_helpers(submission: Submission, weights: Artifact, demand: Demand) -> None:
    """Its helpers cannot be removed while it waits, so their room would never come free."""
    helpers = Deployment.objects.filter(pk__in=dependencies_of(submission).values("deployment"))
    placements = helpers.exclude(artifact=weights).values_list("placement", flat=True)
    if find_room(demand, [Placement.model_validate(each) for each in placements if each]) is None:
        raise PermanentError(
            "The model does not fit beside its helpers; choose a smaller one of either."
        )


def reservations() -> list[Placement]:
    placed = Deployment.objects.filter(placement__isnull=False)
    with_adapters = placed.filter(submissions__artifact__base__isnull=False).distinct()
    reserved = [Placement.model_validate(row) for row in placed.values_list("placement", flat=True)]
    for deployment in with_adapters:
        reserved += adapter_reservations(deployment, Placement.model_validate(deployment.placement))
    return reserved + [placement for selector in _others for placement in selector()]


def adapter_reservations(deployment: Deployment, placement: Placement) -> list[Placement]:
    adapters = wanted_adapters(deployment).values()
    return [_reservation_of(adapter, deployment.engine, placement) for adapter in adapters]


def find_room_for(deployment: Deployment, reserved: list[Placement]) -> Placement | None:
    """For its own weights, provided that the adapters that wait with it fit too."""
    demand = demand_of(deployment.artifact, deployment.engine)
    if (room := find_room(demand, reserved)) is None:
        return None
    everything = [room, *adapter_reservations(deployment, room)]
    return room if _fit(everything, reserved) else None


def why_adapter_must_wait(adapter: Artifact, engine: str) -> str | None:
    """None if it may join the deployment of its base now. The caller holds the roster lock."""
    deployment = Deployment.objects.filter(artifact=adapter.base, engine=engine).first()
    if deployment is None or adapter.adapter_name in (others := wanted_adapters(deployment)):
        return None
    if len(others) >= MAX_ADAPTERS:
        return f"Waiting for one of the {MAX_ADAPTERS} adapters on its base to be deactivated."
    if deployment.placement:
        extra = _reservation_of(adapter, engine, Placement.model_validate(deployment.placement))
        if not _fit([extra], reservations()):
            return "Waiting for memory beside its base."
    elif others:
        # Together they might never fit, and then none of them would ever run.
        return "Waiting for its base to get room."
    return None


def _reservation_of(adapter: Artifact, engine: str, base: Placement) -> Placement:
    demand = hosting.engines()[engine].adapter_demand(adapter.adapter_info, on_gpu=bool(base.gpus))
    return beside(demand, base)


def _fit(extra: list[Placement], reserved: list[Placement]) -> bool:
    return fits(extra, hosting.engines().machine, reserved)


def place_in_line(deployment: Deployment) -> int:
    line = Deployment.objects.filter(state=DeploymentState.WAITING)
    return line.filter(queued_at__lt=deployment.queued_at or timezone.now()).count() + 1


def find_room(demand: Demand, reserved: list[Placement]) -> Placement | None:
    return place(demand, hosting.engines().machine, reserved, whole_gpus=hosting.in_cluster())
