"""Keeps the roles' processes working, and never outlives them or is outlived by them.

Each role shares a socket with the supervisor. It writes a byte whenever it has done some work, and
ends when the other side closes.
"""

import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

logger = logging.getLogger(__name__)

_SUPERVISED = "RINGSIDE_SUPERVISED"
MAX_RESTART_DELAY_SECONDS = 30.0
# A busy machine is slow to import a role, which cannot report before that.
START_SECONDS = 300.0
# glibc gives each thread a heap, which stays as large as the largest job that the thread has run.
# Python's threads take turns anyway, so one heap hardly slows them.
_ONE_HEAP = {"MALLOC_ARENA_MAX": "1"}

_supervisor: socket.socket | None = None


@dataclass
class Role:
    arguments: Sequence[str]
    grace_seconds: float
    inherited_fds: Sequence[int] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    _line: socket.socket = field(init=False)
    _heard_at: float | None = field(default=None, init=False)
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

    def has_worked_within(self, seconds: float) -> bool:
        if self._process is None:
            return False
        with suppress(BlockingIOError, ConnectionError):
            if self._line.recv(2**16, socket.MSG_DONTWAIT):
                self._heard_at = time.monotonic()
        return self._heard_at is not None and time.monotonic() - self._heard_at < seconds

    def excuse_silence(self) -> None:
        """For a role that has been given nothing to do."""
        if self._heard_at is not None:
            self._heard_at = time.monotonic()

    def kill_if_stalled(self, seconds: float) -> None:
        """`keep_running` then starts it again."""
        if self._process is None or self.has_worked_within(seconds):
            return
        if self._heard_at is not None or time.monotonic() - self._started_at > START_SECONDS:
            logger.warning("The %s has stopped working.", self.arguments[0])
            self._process.kill()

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
        self._started_at, self._heard_at = time.monotonic(), None
        self._line, far_end = socket.socketpair()
        with far_end:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "arena.cli", *self.arguments],
                env={**_ONE_HEAP, **os.environ, **self.environment, _SUPERVISED: "1"},
                stdin=far_end.fileno(),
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
        with process, self._line, suppress(ProcessLookupError, PermissionError):
            self._process = None
            os.killpg(process.pid, signal.SIGKILL)


def kill_stalled_roles(
    *, webs: Sequence[Role], workers: Sequence[Role], scheduler: Role, seconds: float
) -> None:
    if not scheduler.has_worked_within(seconds / 2):
        # No job is reaching the workers, and restarting them would cut off the jobs that they have.
        for worker in workers:
            worker.excuse_silence()
    for role in (*webs, *workers, scheduler):
        role.kill_if_stalled(seconds)


def stop_roles(roles: Sequence[Role]) -> None:
    asked_at = time.monotonic()
    for role in roles:
        role.ask_to_stop()
    for role in roles:
        role.wait_until_stopped(asked_at=asked_at)


def exit_with_supervisor() -> None:
    """Under `serve`, ends this process when the supervisor dies, even by `kill -9`."""
    global _supervisor
    if not os.environ.pop(_SUPERVISED, ""):
        return
    # A private copy of the socket, so that children of this process do not read from it.
    line = _supervisor = socket.socket(fileno=os.dup(sys.stdin.fileno()))
    with open(os.devnull) as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), sys.stdin.fileno())

    def wait_for_hangup() -> None:
        with suppress(ConnectionError):
            line.recv(1)
        os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=wait_for_hangup, daemon=True).start()


def report_progress() -> None:
    """Under `serve`, tells the supervisor that this role still does its work."""
    if _supervisor is not None:
        with suppress(OSError):
            _supervisor.send(b".", socket.MSG_DONTWAIT)
