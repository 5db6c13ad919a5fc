"""Decides whether a model fits now, later or never. Pure arithmetic: the caller keeps the books."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from inference.artifacts.disk import format_bytes
from inference.engines.machine import Gpu, Machine
from inference.errors import PermanentError

USABLE_GPU_PERCENT = 92  # The rest is for the driver and for estimates that fall short.
GPU_OVERHEAD_BYTES = 1_500_000_000  # Each process's CUDA context and activations, on each GPU.


@dataclass(frozen=True)
class Demand:
    memory_bytes: int
    gpu_bytes: int = 0  # Weights and cache, which are divided among the GPUs.
    gpu_splits: tuple[int, ...] = (1,)  # The numbers of GPUs that the model can run on.

    def __add__(self, other: "Demand") -> "Demand":
        memory, gpu = self.memory_bytes + other.memory_bytes, self.gpu_bytes + other.gpu_bytes
        return Demand(memory, gpu, self.gpu_splits)


class Placement(BaseModel, frozen=True):
    """What one deployment has reserved."""

    memory_bytes: int
    gpus: tuple[Gpu, ...] = ()
    gpu_percent: int = 0  # Of the memory of each of those GPUs.

    @property
    def gpu_counts(self) -> dict[str, int]:
        return dict(Counter(gpu.name for gpu in self.gpus))


def place(
    demand: Demand, machine: Machine, running: Iterable[Placement], *, whole_gpus: bool = False
) -> Placement | None:
    """None means wait until something in `running` stops. What can never fit is refused.

    Kubernetes lends only `whole_gpus`. The caller holds a lock from reading `running` until the
    result is saved.
    """
    if demand.memory_bytes > machine.memory_bytes:
        raise _too_big(demand.memory_bytes, machine.memory_bytes, "memory")
    if demand.gpu_bytes and not any(_gpu_placements(demand, machine.gpus, [], whole_gpus)):
        count, usable = _largest_span(demand, machine.gpus)
        raise _too_big(demand.gpu_bytes + count * GPU_OVERHEAD_BYTES, usable, "GPU memory")
    running = list(running)
    if demand.memory_bytes + sum(other.memory_bytes for other in running) > machine.memory_bytes:
        return None
    if not demand.gpu_bytes:
        return Placement(memory_bytes=demand.memory_bytes)
    return next(_gpu_placements(demand, machine.gpus, running, whole_gpus), None)


def beside(demand: Demand, base: Placement) -> Placement:
    """What an adapter takes, on the GPUs of its base."""
    if not (demand.gpu_bytes and base.gpus):
        return Placement(memory_bytes=demand.memory_bytes)
    percent = math.ceil(100 * demand.gpu_bytes / sum(gpu.memory_bytes for gpu in base.gpus))
    return Placement(memory_bytes=demand.memory_bytes, gpus=base.gpus, gpu_percent=percent)


def fits(extra: Sequence[Placement], machine: Machine, running: Iterable[Placement]) -> bool:
    together = [*extra, *running]
    return sum(each.memory_bytes for each in together) <= machine.memory_bytes and all(
        sum(each.gpu_percent for each in together if gpu in each.gpus) <= USABLE_GPU_PERCENT
        for placement in extra
        for gpu in placement.gpus
    )


def _gpu_placements(
    demand: Demand, gpus: Sequence[Gpu], running: list[Placement], whole_gpus: bool
) -> Iterator[Placement]:
    """Best first: the fewest GPUs, and the fullest that fit, so that large gaps stay open."""
    used: Counter[str] = Counter()
    for other in running:
        used.update({gpu.id: other.gpu_percent for gpu in other.gpus})
    kinds = sorted({(gpu.memory_bytes, gpu.name) for gpu in gpus})
    for count in sorted(demand.gpu_splits):
        for size, name in kinds:
            percent = math.ceil(100 * (demand.gpu_bytes / count + GPU_OVERHEAD_BYTES) / size)
            percent = max(percent, USABLE_GPU_PERCENT) if whole_gpus else percent
            alike = [gpu for gpu in gpus if (gpu.memory_bytes, gpu.name) == (size, name)]
            roomy = [gpu for gpu in alike if used[gpu.id] + percent <= USABLE_GPU_PERCENT]
            if len(roomy) >= count:
                chosen = tuple(sorted(roomy, key=lambda gpu: -used[gpu.id])[:count])
                yield Placement(memory_bytes=demand.memory_bytes, gpus=chosen, gpu_percent=percent)


def _largest_span(demand: Demand, gpus: Sequence[Gpu]) -> tuple[int, int]:
    """The number and usable bytes of the most GPU memory that this one model could be given."""
    kinds = Counter((gpu.memory_bytes, gpu.name) for gpu in gpus)
    spans = [
        (count, count * size * USABLE_GPU_PERCENT // 100)
        for (size, _), present in kinds.items()
        for count in demand.gpu_splits
        if count <= present
    ]
    return max(spans, key=lambda span: span[1], default=(1, 0))


def _too_big(needed: int, available: int, what: str) -> PermanentError:
    return PermanentError(
        f"The model needs about {format_bytes(needed)} of {what}, which does not fit in this"
        f" arena's {format_bytes(available)}; submit a smaller or quantized model."
    )
