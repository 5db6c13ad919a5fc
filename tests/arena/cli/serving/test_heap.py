import os
import platform
import subprocess
import sys

import pytest
from click.testing import CliRunner

from arena.cli.serving import roles

THREADS_AT_ONCE = """
import ctypes, threading
from concurrent.futures import ThreadPoolExecutor
from arena.cli.heap import share_one_heap

share_one_heap()
together = threading.Barrier(4)
list(ThreadPoolExecutor(4).map(lambda _: (bytearray(50_000), together.wait()), range(4)))
ctypes.CDLL(None).malloc_stats()
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc has these heaps")
@pytest.mark.parametrize(("setting", "heaps"), [({}, 1), ({"MALLOC_ARENA_MAX": "3"}, 3)])
def test_threads_share_one_heap_unless_the_operator_chose_a_number(setting, heaps, monkeypatch):
    monkeypatch.delenv("MALLOC_ARENA_MAX", raising=False)
    report = subprocess.run(
        [sys.executable, "-c", THREADS_AT_ONCE],
        env=os.environ | setting,
        capture_output=True,
        text=True,
        check=True,
    )
    assert report.stderr.count("Arena ") == heaps


def test_a_worker_shares_its_heap_before_its_first_thread_starts(monkeypatch):
    calls = []
    monkeypatch.setattr(roles, "share_one_heap", lambda: calls.append("heap"))
    monkeypatch.setattr(roles, "exit_with_supervisor", lambda: calls.append("thread"))
    monkeypatch.setattr(roles, "load_site", sys.exit)
    CliRunner().invoke(roles.worker)
    assert calls == ["heap", "thread"]
