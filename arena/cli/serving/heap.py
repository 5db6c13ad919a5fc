"""Keeps a process with many threads at the memory that one needs."""

import ctypes
import os
import platform

_M_ARENA_MAX = -8  # From glibc's malloc.h.


def share_one_heap() -> None:
    """Call it before any thread starts.

    glibc gives each thread a heap, which stays as large as the largest job that the thread has run.
    Python's threads take turns anyway, so one heap hardly slows them.
    """
    if platform.libc_ver()[0] == "glibc" and "MALLOC_ARENA_MAX" not in os.environ:
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
