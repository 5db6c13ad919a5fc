"""The memory or GPU that a training takes, from the budget that deployments share."""

from arena.submissions.deployments import hosting
from arena.submissions.deployments.capacity import find_room
from arena.submissions.models import Deployment
from arena.training.models import Training
from inference.artifacts.disk import format_bytes
from inference.artifacts.model_info import ModelInfo
from inference.engines.capacity import Demand, Placement
from inference.errors import PermanentError
from inference.training.job import Options
from inference.training.launch import demand


def reserved_by_trainings() -> list[Placement]:
    placed = Training.objects.filter(placement__isnull=False)
    return [Placement.model_validate(row) for row in placed.values_list("placement", flat=True)]


def demand_of(training: Training, info: ModelInfo) -> Demand:
    """Refuses a training that no wait would make room for."""
    engines = hosting.engines()
    options, on_gpu = Options(**training.options), engines.uses_gpu(engines.transformers)
    needed = demand(training.job_kind, info, options, on_gpu=on_gpu)
    refusal = f"Training this base needs about {describe(needed)}, which does not fit"
    try:
        find_room(needed, [])
    except PermanentError:
        raise PermanentError(f"{refusal} in this arena; choose a smaller base.") from None
    if training.base_id and training.job_kind == "dpo":
        own = Deployment.objects.filter(submissions=training.base_id, placement__isnull=False)
        if not find_room(needed, [Placement.model_validate(each.placement) for each in own]):
            raise PermanentError(f"{refusal} beside the running base; choose a smaller base.")
    return needed


def describe(needed: Demand) -> str:
    if needed.gpu_bytes:
        return f"{format_bytes(needed.gpu_bytes)} of GPU memory"
    return f"{format_bytes(needed.memory_bytes)} of memory"
