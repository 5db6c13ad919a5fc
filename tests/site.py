"""A real arena in a scratch home, driven from outside as its users drive it."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from functools import cache, cached_property
from pathlib import Path

import psutil
import requests

from tests.services.processes import free_ports
from tests.support import wait_for

RINGSIDE = [sys.executable, "-P", "-m", "arena.cli"]
# Settings that other programs read, which take no prefix.
FOREIGN = ("AWS_", "KUBECONFIG")
# Scripts vote faster than people do.
NO_RATE_LIMITS = "1000000/second"


def free_port():
    return free_ports(1)[0]


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@cache
def _template():
    """The files of a migrated database, and the token of its operator."""
    with tempfile.TemporaryDirectory() as folder:
        site = Site(folder)
        token = site.token
        files = site.home.glob("ringside.sqlite3*")
        return {path.name: path.read_bytes() for path in files}, token


class Site:
    """`with Site(tmp_path, REPLY_TIMEOUT=5) as site:` runs `ringside serve` with those settings.

    A new home gets a copy of a migrated database, unless it is to start `from_scratch`.
    """

    def __init__(self, folder, *, command=("serve",), from_scratch=False, **settings):
        self._from_scratch = from_scratch
        self.home = Path(folder) / "home"
        self.log_path = Path(folder) / "site.log"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.command = command
        self.stack = None
        self.process = None
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("RINGSIDE_", "DJANGO_"))
        }
        defaults = {"HOME": self.home, "URL": self.url, "AUTO_EVALUATE": False}
        for name, value in (defaults | settings).items():
            self.environment[name if name.startswith(FOREIGN) else f"RINGSIDE_{name}"] = str(value)

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        for process in self.model_servers():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        print(self.log()[-6000:], file=sys.stderr)

    def start(self):
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not (self._from_scratch or self._has_database()):
            files, self.token = _template()
            for name, content in files.items():
                (self.home / name).write_bytes(content)
        with self.log_path.open("a") as log:
            self.process = subprocess.Popen(
                [*RINGSIDE, *self.command, "--port", str(self.port)],
                env=self.environment,
                cwd=self.home.parent,
                stdout=log,
                stderr=log,
            )
        wait_for(self._answers, "the site to answer")

    def stop(self, signal_number=signal.SIGTERM):
        if self.process and self.process.poll() is None:
            self.process.send_signal(signal_number)
            self.process.wait(120)

    def kill(self):
        """`kill -9` of the supervisor and every role, as a crash would leave them."""
        for process in [psutil.Process(self.process.pid), *self.roles()]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()

    def roles(self, *words):
        """The running roles whose command line has these words, such as "worker", "slow"."""
        found = []
        for child in psutil.Process(self.process.pid).children():
            with contextlib.suppress(psutil.Error):
                if {"arena.cli", *words} <= set(child.cmdline()):
                    found.append(child)
        return found

    def model_servers(self):
        """Processes that serve weights out of this site's home."""
        return [
            process
            for process in psutil.process_iter(["cmdline"])
            if "--port" in (words := process.info["cmdline"] or [])
            and any(word.startswith(f"{self.home}/") for word in words)
            and not any(word.endswith("supervisor.py") for word in words)
        ]

    def log(self):
        return self.log_path.read_text(errors="replace")

    def run(self, *arguments, check=True, **settings):
        """Runs a `ringside` command against this site."""
        extra = {f"RINGSIDE_{name}": str(value) for name, value in settings.items()}
        result = subprocess.run(
            [*RINGSIDE, *map(str, arguments)],
            env=self.environment | extra,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0 or not check, result.stderr
        return result

    @cached_property
    def token(self):
        """The token of an operator called `operator`."""
        return self.run("token", "operator", "--admin").stdout.strip()

    def request(self, method, route, body=None, *, token=None):
        headers = {"Authorization": f"Bearer {token or self.token}"}
        url = f"{self.url}/api/v1/{route}"
        return requests.request(method, url, json=body, headers=headers, timeout=300)

    def api(self, method, route, body=None, *, token=None):
        """The JSON of a request that must succeed."""
        response = self.request(method, route, body, token=token)
        assert response.ok, f"{method} {route}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def everything(self, route):
        """The rows of every page of a list."""
        rows = []
        while route:
            page = self.api("GET", route)
            rows += page["results"]
            route = (page["next"] or "").partition("/api/v1/")[2]
        return rows

    def submit(self, **fields):
        return self.api("POST", "submissions/", fields)["submission_id"]

    def submit_endpoint(self, name, base_url, model=None, **fields):
        endpoint = {"base_url": base_url, "model": model or name}
        return self.submit(submission_type="endpoint", model_repo=name, endpoint=endpoint, **fields)

    def status(self, submission_id):
        return self.api("GET", f"submissions/{submission_id}/")["status"]

    def wait_until_deployed(self, *submission_ids, seconds=300):
        for name in submission_ids:
            wait_for(lambda name=name: self.status(name) != "pending", f"{name} to deploy", seconds)
            assert self.status(name) == "deployed", self.api("GET", f"submissions/{name}/logs/")

    def _has_database(self):
        url = self.environment.get("RINGSIDE_DATABASE_URL")
        return bool(url) or (self.home / "ringside.sqlite3").exists()

    def _answers(self):
        assert self.process.poll() is None, self.log()
        with contextlib.suppress(requests.RequestException):
            return requests.get(f"{self.url}/healthz", timeout=60).ok
