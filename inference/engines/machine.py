"""The memory and GPUs that model servers may use."""

import csv
import os
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
from pydantic import BaseModel

CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
SITE_MEMORY_BYTES = 1_000_000_000


class Gpu(BaseModel, frozen=True):
    id: str  # As CUDA_VISIBLE_DEVICES takes it.
    name: str
    memory_bytes: int


class Machine(BaseModel, frozen=True):
    memory_bytes: int
    gpus: tuple[Gpu, ...] = ()


def discover_machine(memory_bytes: int | None = None) -> Machine:
    """This machine. `memory_bytes` replaces the default budget: all but the site's own share."""
    return Machine(
        memory_bytes=memory_bytes or max(_total_memory() - SITE_MEMORY_BYTES, 0),
        gpus=discover_gpus(),
    )


def stated_cluster(*, gpu_name: str, gpu_count: int, gpu_memory_bytes: int) -> Machine:
    """A budget of whole GPUs in a cluster, whose scheduler looks after host memory."""
    gpus = (Gpu(id=str(n), name=gpu_name, memory_bytes=gpu_memory_bytes) for n in range(gpu_count))
    return Machine(memory_bytes=2**60, gpus=tuple(gpus))


def discover_gpus() -> tuple[Gpu, ...]:
    """NVIDIA's GPUs, less those that CUDA_VISIBLE_DEVICES hides."""
    query = ["--query-gpu=index,uuid,name,memory.total", "--format=csv,noheader,nounits"]
    try:
        listing = subprocess.check_output(["nvidia-smi", *query], text=True, timeout=30)
    except (OSError, subprocess.SubprocessError):
        return ()
    rows = [row for row in csv.reader(listing.splitlines(), skipinitialspace=True) if len(row) == 4]
    # nvidia-smi numbers GPUs by bus, as servers are told to.
    return tuple(
        Gpu(id=index, name=name, memory_bytes=int(mebibytes) << 20)
        for index, uuid, name, mebibytes in rows
        if mebibytes.isdigit() and _is_visible(index, uuid)
    )


def _is_visible(index: str, uuid: str) -> bool:
    allowed = [entry.strip() for entry in os.environ.get("CUDA_VISIBLE_DEVICES", index).split(",")]
    return any(entry == index or (entry and uuid.startswith(entry)) for entry in allowed)


def _total_memory() -> int:
    limits = [psutil.virtual_memory().total]
    for path in CGROUP_LIMITS:
        with suppress(OSError, ValueError):  # Absent, or "max".
            limits.append(int(Path(path).read_text()))
    return min(limits)
