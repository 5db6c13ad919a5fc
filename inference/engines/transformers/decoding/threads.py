"""Shares the processor with other servers, with no need to know of them.

A parallel operation lasts as long as its slowest thread, so more threads than free cores are far
slower than fewer. Each server therefore runs on as many threads as the rest of the machine has
lately left cores.
"""

import contextlib
import math
import os
import time
from pathlib import Path

import psutil
import torch

INTERVAL_SECONDS = 0.2
CONTAINER_QUOTA = Path("/sys/fs/cgroup/cpu.max")


def usable_threads() -> int:
    """torch's own choice, within a container's quota of processor time."""
    threads = torch.get_num_threads()
    with contextlib.suppress(OSError, ValueError):
        quota, period = map(int, CONTAINER_QUOTA.read_text().split())
        threads = min(threads, math.ceil(quota / period))
    return threads


def fair_share(*, limit: int, cores: int, used_by_others: float) -> int:
    return max(1, min(limit, round(cores - used_by_others)))


class ThreadGovernor:
    """Must be called on the thread that runs the model: torch's thread count belongs to it."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        every_core = range(len(psutil.cpu_times(percpu=True)))
        allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else every_core
        self._cores = set(allowed) & set(every_core) or set(every_core)
        self._last = (time.monotonic(), self._others_seconds())
        torch.set_num_threads(limit)

    def adjust(self) -> None:
        now = time.monotonic()
        then, before = self._last
        if now - then < INTERVAL_SECONDS:
            return
        self._last = (now, self._others_seconds())
        load = (self._last[1] - before) / (now - then)
        threads = fair_share(limit=self._limit, cores=len(self._cores), used_by_others=load)
        if threads != torch.get_num_threads():
            torch.set_num_threads(threads)

    def _others_seconds(self) -> float:
        times = psutil.cpu_times(percpu=True)
        busy = sum(times[core].user + times[core].system for core in self._cores)
        # A server leaves no core to training, which runs at a lower priority.
        if os.nice(0) > 0:
            busy += sum(times[core].nice for core in self._cores)
        return busy - time.process_time()
