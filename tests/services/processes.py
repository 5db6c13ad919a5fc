"""Runs a real server for the length of a test, on loopback."""

import json
import socket
import subprocess
from contextlib import ExitStack, contextmanager

import psutil

from tests.support import wait_for


def free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


def saved_ports(folder, count):
    """The same each time for one folder, so that a server can come back where it was."""
    saved = folder / "ports.json"
    if not saved.exists():
        folder.mkdir(parents=True, exist_ok=True)
        saved.write_text(json.dumps(free_ports(count)))
    return json.loads(saved.read_text())


@contextmanager
def running(command, log, is_ready, seconds=300):
    """Yields the process once `is_ready()` returns something true without raising."""
    with log.open("ab") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, cwd=log.parent)

    def failure():
        return f"{command[0]} to start:\n{log.read_text()[-3000:]}"

    try:
        wait_for(lambda: process.poll() is not None or _succeeds(is_ready), failure, seconds)
        assert process.poll() is None, f"Waited in vain for {failure()}"
        connections = psutil.Process(process.pid).net_connections("tcp")
        hosts = {each.laddr.ip for each in connections if each.status == psutil.CONN_LISTEN}
        assert hosts == {"127.0.0.1"}
        yield process
    finally:
        process.kill()
        process.wait()


def _succeeds(check):
    try:
        return check()
    except Exception:
        return False
