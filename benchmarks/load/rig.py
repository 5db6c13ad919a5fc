"""The servers that the load benchmarks start."""

import io
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, suppress
from pathlib import Path

import requests

from tests.services.stack import site_of_size
from tests.site import NO_RATE_LIMITS, Site, free_port
from tests.support import wait_for

NO_LIMITS = {
    **dict.fromkeys(("VOTER_RATE", "ADDRESS_RATE", "ACTION_RATE"), NO_RATE_LIMITS),
    **dict.fromkeys(("SOCKETS_PER_ADDRESS", "PROMPT_REPEATS"), 100_000),
}


@contextmanager
def uvicorn(module: str, environment: Mapping[str, str] = os.environ) -> Iterator[str]:
    """One process that serves the application of that module beside this one. Yields its URL."""
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", f"benchmarks.load.{module}:application"]
    command += ["--port", str(port), "--lifespan", "off", "--log-level", "error"]
    command += ["--ws-per-message-deflate", "false", "--timeout-keep-alive", "600"]
    url = f"http://127.0.0.1:{port}"

    def answers() -> bool:
        with suppress(requests.ConnectionError):
            return requests.get(url, timeout=60).ok
        return False

    with subprocess.Popen(command, env=environment) as process:
        try:
            wait_for(answers, module)
            yield url
        finally:
            process.kill()


@contextmanager
def arena(size: str) -> Iterator[tuple[Site, str]]:
    """A whole site with one web process, and the URL of its models."""
    with (
        tempfile.TemporaryDirectory() as folder,
        uvicorn("clock_model") as model_url,
        redirect_stderr(io.StringIO()),  # The site's log.
        site_of_size(size, Path(folder), web_processes=1, **NO_LIMITS) as site,
    ):
        site.api("PATCH", "policy/", {"auto_retire": False})
        fields = {"generation_params": {"max_output_tokens": 2048}}
        names = [site.submit_endpoint(f"model-{n}", f"{model_url}/v1", **fields) for n in range(4)]
        site.wait_until_deployed(*names)
        yield site, f"{model_url}/v1"
