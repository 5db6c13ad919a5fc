"""How the work is spread over processor cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
BLOCK_ROWS = 1 << 15  # A block's temporary arrays stay in the processor's cache.
MIN_ROWS_FOR_THREADS = 200_000
MIN_MODELS_FOR_BLAS_THREADS = 1_500


def blocks(rows: int, at_least: int = 0) -> list[slice]:
    length = max(BLOCK_ROWS, at_least)
    return [slice(start, start + length) for start in range(0, rows, length)]


def run_all(jobs: Sequence[Callable[[], T]], *, rows: int) -> list[T]:
    """NumPy and Arrow release the interpreter's lock, so long columns can go side by side."""
    if rows < MIN_ROWS_FOR_THREADS or os.cpu_count() == 1:
        return [job() for job in jobs]
    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(lambda job: job(), jobs))


def blas_threads(models: int) -> AbstractContextManager[object]:
    """One thread for small matrices.

    BLAS threads spin while they wait for each other. Beside a busy model server, that makes a
    small factorisation a hundred times slower.
    """
    if models >= MIN_MODELS_FOR_BLAS_THREADS:
        return nullcontext()
    return _controller().limit(limits=1, user_api="blas")


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()
