"""Keeps the roles' processes running, and never outlives them or is outlived by them."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

logger = logging.getLogger(__name__)

_SUPERVISED = "RINGSIDE_SUPERVISED"
MAX_RESTART_DELAY_SECONDS = 30.0
# glibc gives each thread a heap, which stays as large as the largest job that the thread has run.
# Python's threads take turns anyway, so one heap hardly slows them.
_ONE_HEAP = {"MALLOC_ARENA_MAX": "1"}


@dataclass
class Role:
    arguments: Sequence[str]
    grace_seconds: float
    inherited_fds: Sequence[int] = ()
    _process: subprocess.Popen[bytes] | None = field(default=None, init=False)
    _started_at: float = field(default=0.0, init=False)
    _delay_seconds: float = field(default=0.0, init=False)
    _start_after: float = field(default=0.0, init=False)

    def keep_running(self) -> None:
        if self._process is None:
            if time.monotonic() >= self._start_after:
                self._start()
        elif self._process.poll() is not None:
            self._plan_restart(self._process.returncode)
            self._reap(self._process)

    def ask_to_stop(self) -> None:
        if self._process is not None:
            self._process.terminate()

    def wait_until_stopped(self, *, asked_at: float) -> None:
        if self._process is None:
            return
        try:
            self._process.wait(max(0, asked_at + self.grace_seconds - time.monotonic()))
        except subprocess.TimeoutExpired:
            self._process.kill()
        self._reap(self._process)

    def _start(self) -> None:
        self._started_at = time.monotonic()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "arena.cli", *self.arguments],
            env=_ONE_HEAP | os.environ | {_SUPERVISED: "1"},
            stdin=subprocess.PIPE,
            pass_fds=self.inherited_fds,
            # Ctrl-C reaches the supervisor alone, which then stops the roles in order.
            process_group=0,
        )

    def _plan_restart(self, exit_code: int) -> None:
        ran_for_long = time.monotonic() - self._started_at > MAX_RESTART_DELAY_SECONDS
        doubled = min(max(1.0, 2 * self._delay_seconds), MAX_RESTART_DELAY_SECONDS)
        self._delay_seconds = 0.0 if ran_for_long else doubled
        self._start_after = time.monotonic() + self._delay_seconds
        logger.warning("The %s exited with code %s; restarting it.", self.arguments[0], exit_code)

    def _reap(self, process: subprocess.Popen[bytes]) -> None:
        # Its helpers, such as a quantizer, go with it. Model servers have groups of their own.
        with process, suppress(ProcessLookupError, PermissionError):
            self._process = None
            os.killpg(process.pid, signal.SIGKILL)


def stop_roles(roles: Sequence[Role]) -> None:
    asked_at = time.monotonic()
    for role in roles:
        role.ask_to_stop()
    for role in roles:
        role.wait_until_stopped(asked_at=asked_at)


def exit_with_supervisor() -> None:
    """Under `serve`, ends this process when the supervisor dies, even by `kill -9`."""
    if not os.environ.pop(_SUPERVISED, ""):
        return
    # A private copy of the pipe, so that children of this process do not read from it.
    pipe = os.dup(sys.stdin.fileno())
    with open(os.devnull) as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), sys.stdin.fileno())

    def wait_for_end_of_pipe() -> None:
        os.read(pipe, 1)
        os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=wait_for_end_of_pipe, daemon=True).start()
