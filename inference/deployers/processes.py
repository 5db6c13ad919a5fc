"""Finds a server's processes by a mark in their environment.

A process carries the mark from its first instant and hands it to its children. So there is no
moment at which it runs unrecorded, and no stored pid that a stranger could come to have.
"""

import os
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import psutil

from inference.deployers import supervisor
from inference.engines.base import Launch, child_environment
from inference.engines.capacity import Placement
from inference.errors import RetryableError

MARK = "RINGSIDE_SERVER"
KILL_SECONDS = 60


def start_supervised(
    folder: Path, launch: Launch, placement: Placement, environment: dict[str, str]
) -> None:
    """The process outlives its caller. `folder` is its mark, and takes its log."""
    own = {
        MARK: str(folder),
        "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
        "CUDA_VISIBLE_DEVICES": ",".join(gpu.id for gpu in placement.gpus),
    }
    subprocess.run(
        [sys.executable, "-I", "-S", supervisor.__file__, folder, *launch.command],
        env=child_environment(launch) | environment | own,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        check=False,
    )


def marked_processes() -> dict[str, list[psutil.Process]]:
    """Live processes by mark. One without a mark takes that of its session."""
    sessions: dict[int, str] = {}
    seen = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process, session = psutil.Process(pid), os.getsid(pid)
            if process.status() != psutil.STATUS_ZOMBIE:
                mark = process.environ().get(MARK)
                seen.append((process, session, mark))
                if mark:
                    sessions[session] = mark
    found = defaultdict(list)
    for process, session, mark in seen:
        if owner := mark or sessions.get(session):
            found[owner].append(process)
    return found


def end_processes(mark: str, grace_seconds: float) -> None:
    """Asks, then kills, and returns once all have gone."""
    known = set(marked_processes()[mark])
    for process in known:
        with suppress(psutil.Error):
            process.terminate()
    kill_at = time.monotonic() + grace_seconds
    while known := set(filter(_is_alive, known)) or set(marked_processes()[mark]):
        if time.monotonic() > kill_at + KILL_SECONDS:
            raise RetryableError("A model server would not exit.")
        if time.monotonic() >= kill_at:
            for process in known:
                with suppress(psutil.Error):
                    process.kill()
        time.sleep(0.05)


def resident_bytes(processes: list[psutil.Process]) -> int:
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total


def listens_on(processes: list[psutil.Process], port: int) -> bool:
    for process in processes:
        with suppress(psutil.Error):
            for connection in process.net_connections("tcp4"):
                if connection.status == psutil.CONN_LISTEN and connection.laddr[1:] == (port,):
                    return True
    return False


def runs(process: psutil.Process, script: str) -> bool:
    with suppress(psutil.Error):
        return script in process.cmdline()
    return False


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
