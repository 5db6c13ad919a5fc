"""The deployments, as an operator sees them."""

from contextlib import suppress
from dataclasses import dataclass

from arena.core.database import write_transaction
from arena.operations.models import MemoryReading
from arena.submissions.deployments import hosting
from arena.submissions.models import PLACED, Deployment, DeploymentState
from inference.engines.capacity import Placement
from inference.errors import RetryableError


@dataclass(frozen=True)
class DeploymentSummary:
    name: str
    engine: str
    state: str
    detail: str
    crashes: int
    resident_bytes: int | None
    reserved_bytes: int | None
    gpu_counts: dict[str, int]
    submissions: list[str]


def list_deployments() -> list[DeploymentSummary]:
    deployments = Deployment.objects.exclude(state=DeploymentState.STOPPED).order_by("pk")
    rows = deployments.select_related("memory").prefetch_related("submissions")
    return [_summary(deployment) for deployment in rows]


def read_deployment_memory() -> None:
    """A cluster does not tell the arena what its pods use."""
    if hosting.in_cluster():
        return
    readings = []
    for deployment in Deployment.objects.filter(state__in=PLACED):
        with suppress(RetryableError):
            if resident := hosting.deployer().status(deployment.name).memory_bytes:
                readings.append(MemoryReading(deployment=deployment, resident_bytes=resident))
    if readings or MemoryReading.objects.exists():
        with write_transaction():
            MemoryReading.objects.all().delete()
            MemoryReading.objects.bulk_create(readings, ignore_conflicts=True)


def _summary(deployment: Deployment) -> DeploymentSummary:
    placement = Placement.model_validate(deployment.placement) if deployment.placement else None
    reading = getattr(deployment, "memory", None)
    return DeploymentSummary(
        name=deployment.name,
        engine=deployment.engine,
        state=deployment.state,
        detail=deployment.detail,
        crashes=deployment.crashes,
        resident_bytes=reading.resident_bytes if reading else None,
        reserved_bytes=placement.memory_bytes if placement else None,
        gpu_counts=placement.gpu_counts if placement else {},
        submissions=sorted(each.submission_id for each in deployment.submissions.all()),
    )
