"""A real PostgreSQL server: `with postgresql(folder) as server`, then `server.new_database()`."""

import os
import signal
import subprocess
import uuid
from contextlib import contextmanager
from dataclasses import dataclass

import psycopg

from tests.services.processes import running, saved_ports
from tests.support import program

# PostgreSQL refuses to run as root. In a namespace of its own it is nobody, with the same files.
NOT_AS_ROOT = ["unshare", "--user"] if os.geteuid() == 0 else []


@dataclass
class Server:
    url: str

    def new_database(self):
        name = f"arena_{uuid.uuid4().hex}"
        self.execute(f"CREATE DATABASE {name}")
        return f"{self.url}/{name}"

    def execute(self, statement):
        with psycopg.connect(f"{self.url}/postgres", autocommit=True) as connection:
            return connection.execute(statement).statusmessage


@contextmanager
def postgresql(folder):
    """It ends in a crash. Enter again with the same folder to end that outage."""
    [port], data = saved_ports(folder, 1), folder / "data"
    if not data.exists():
        create = [program("initdb"), "-D", data, "-U", "ringside", "-E", "UTF8", "--no-sync"]
        subprocess.run([*NOT_AS_ROOT, *create, "--auth=trust"], check=True, capture_output=True)
    command = [*NOT_AS_ROOT, program("postgres"), "-D", data, "-h", "127.0.0.1", "-p", str(port)]
    # Tests crash the server, never the machine, so nothing needs to reach the disk.
    command += ["-c", "fsync=off"]
    server = Server(f"postgresql://ringside@127.0.0.1:{port}")
    log = folder / "postgresql.log"
    with running([*command, "-k", ""], log, lambda: server.execute("SELECT 1")) as process:
        try:
            yield server
        finally:
            # SIGQUIT ends every backend at once, with no checkpoint.
            process.send_signal(signal.SIGQUIT)
            process.wait(60)
