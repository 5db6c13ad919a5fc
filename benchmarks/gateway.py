"""What the gateway adds to a request, beside LiteLLM's proxy and a direct call.

    uv venv /tmp/litellm && uv pip install --python /tmp/litellm 'litellm[proxy]==1.108.*'
    LITELLM=/tmp/litellm/bin/litellm python -m benchmarks.gateway delay
    python -m benchmarks.gateway soak

Ringside's key has a rate and a budget, and its model a price. LiteLLM has only a master key and no
database, which is its cheapest setup. Each has one web process.
"""

import argparse
import asyncio
import io
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median, quantiles

import aiohttp
import psutil
import requests

from benchmarks.load.instant_model import PACED, TOKENS
from benchmarks.load.rig import NO_LIMITS, uvicorn
from tests.services.stack import site_of_size
from tests.site import free_port
from tests.support import wait_for

DATABASES = {"SQLite": "embedded", "PostgreSQL": "production"}
ROUNDS = 10
# Whether it streams, the end of its prompt, and the requests in a round.
KINDS = {
    "a whole reply": (False, "", 40),
    "a stream": (True, "", 20),
    "a stream with tokens 1 ms apart": (True, PACED, 8),
}
SOAK_SECONDS, SOAK_SAMPLES, SOAK_CLIENTS = 80, 10, 4
CHAT = [
    {"role": "system", "content": "You answer questions for a ferry company. " * 10},
    {"role": "user", "content": "When does the first boat leave on Sundays? " * 3},
    {"role": "assistant", "content": "It leaves at seven, from the north pier. " * 5},
]


@dataclass(frozen=True)
class Target:
    url: str
    model: str
    key: str = "none"
    process: psutil.Process | None = None

    def processor_seconds(self) -> float:
        return sum(self.process.cpu_times()[:2]) if self.process else 0.0

    async def ask(self, session: aiohttp.ClientSession, stream: bool, ending: str = "") -> float:
        """Seconds until the last byte of a complete answer."""
        messages = [*CHAT, {"role": "user", "content": f"And the last one? {ending}"}]
        body = {"model": self.model, "messages": messages, "stream": stream}
        headers = {"Authorization": f"Bearer {self.key}"}
        started = time.perf_counter()
        async with session.post(f"{self.url}/v1/chat/completions", json=body, headers=headers) as r:
            answer = await r.read()
        seconds = time.perf_counter() - started
        assert r.ok and answer.count(b"word") == TOKENS, answer[:500]  # noqa: PT018
        return seconds


@contextmanager
def ringside(size: str, model_url: str) -> Iterator[Target]:
    with (
        tempfile.TemporaryDirectory() as folder,
        redirect_stderr(io.StringIO()),  # The site's log.
        site_of_size(size, Path(folder), web_processes=1, **NO_LIMITS) as site,
    ):
        price = {"input": 1, "output": 2}
        site.wait_until_deployed(site.submit_endpoint("instant", f"{model_url}/v1", price=price))
        limits = {"rate": "1000000/minute", "budget_usd": 10_000}
        key = site.api("POST", "keys/", {"name": "Benchmark", **limits})
        yield Target(site.url, "champion", key["key"], site.roles("web")[0])
        spent = f"keys/{key['id']}/"
        wait_for(lambda: site.api("GET", spent)["spent_usd"] > 0, "the key's accounts")


@contextmanager
def litellm(model_url: str) -> Iterator[Target]:
    port, key = free_port(), "sk-benchmark-only-on-this-machine"
    upstream = {"model": "openai/instant", "api_base": f"{model_url}/v1", "api_key": "none"}
    settings = {
        "model_list": [{"model_name": "instant", "litellm_params": upstream}],
        "litellm_settings": {"telemetry": False},
        "general_settings": {"master_key": key},
    }
    quiet = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_TELEMETRY": "False"}
    environment = os.environ | quiet | {"LITELLM_MODE": "PRODUCTION", "LITELLM_LOG": "ERROR"}
    url = f"http://127.0.0.1:{port}"

    def answers() -> bool:
        assert process.poll() is None, "LiteLLM did not start."
        with suppress(requests.ConnectionError):
            return requests.get(f"{url}/health/liveliness", timeout=60).ok
        return False

    with tempfile.TemporaryDirectory() as folder:
        (config := Path(folder, "config.yaml")).write_text(json.dumps(settings))
        command = [os.environ["LITELLM"], "--config", str(config), "--host", "127.0.0.1"]
        command += ["--port", str(port), "--telemetry", "False"]
        with subprocess.Popen(
            command, env=environment, cwd=folder, stdout=subprocess.DEVNULL
        ) as process:
            try:
                wait_for(answers, "LiteLLM", 180)
                yield Target(url, "instant", key, psutil.Process(process.pid))
            finally:
                process.kill()


def _arenas(stack: ExitStack, model_url: str) -> dict[str, Target]:
    return {
        f"Ringside, {name}": stack.enter_context(ringside(size, model_url))
        for name, size in DATABASES.items()
    }


async def _compare(targets: dict[str, Target], stream: bool, ending: str, count: int) -> None:
    """The targets take turns, so that a busy moment meets them all."""
    delays: dict[str, list[float]] = {name: [] for name in targets}
    work = dict.fromkeys(targets, 0.0)
    async with aiohttp.ClientSession() as session:
        for target in [*targets.values()] * 5:
            await target.ask(session, stream, ending)
        for name, target in [*targets.items()] * ROUNDS:
            before = target.processor_seconds()
            delays[name] += [await target.ask(session, stream, ending) for _ in range(count)]
            await asyncio.sleep(0.1)  # Work that is put off until after the answer counts too.
            work[name] += target.processor_seconds() - before
    direct = median(delays.pop("direct"))
    added = {name: median(seconds) - direct for name, seconds in delays.items()}
    print(f"    direct call           {1000 * direct:6.1f} ms")
    for name, seconds in delays.items():
        print(
            f"    {name:<21} {1000 * added[name]:+6.1f} ms ({added[name] / added['LiteLLM']:.2f}×),"
            f" p95 {1000 * (quantiles(seconds, n=20)[-1] - direct):+6.1f} ms, processor"
            f" {1000 * work[name] / len(seconds):5.1f} ms ({work[name] / work['LiteLLM']:.2f}×)",
            flush=True,
        )


def delay(size: float) -> None:
    """Median added delay and processor time of one request at a time. The target is 0.5×."""
    if "LITELLM" not in os.environ:
        sys.exit("Set LITELLM to the path of LiteLLM's command, in an environment of its own.")
    with ExitStack() as stack:
        model_url = stack.enter_context(uvicorn("instant_model"))
        targets = {
            "direct": Target(model_url, "instant"),
            "LiteLLM": stack.enter_context(litellm(model_url)),
            **_arenas(stack, model_url),
        }
        for kind, (stream, ending, count) in KINDS.items():
            print(f"  {kind}", flush=True)
            asyncio.run(_compare(targets, stream, ending, math.ceil(count * size)))


async def _keep_asking(target: Target, until: float) -> int:
    """Whole replies and streams. One client in ten leaves in the middle of its stream."""
    count = 0
    async with aiohttp.ClientSession() as session:
        while time.monotonic() < until:
            count += 1
            if count % 10:
                await target.ask(session, stream=bool(count % 2))
            else:
                with suppress(TimeoutError):
                    await asyncio.wait_for(target.ask(session, True, PACED), 0.08)
    return count


async def _soak(name: str, target: Target, seconds: float) -> None:
    assert target.process is not None
    until = time.monotonic() + seconds
    clients = asyncio.gather(*(_keep_asking(target, until) for _ in range(SOAK_CLIENTS)))
    samples = []
    for _ in range(SOAK_SAMPLES):
        await asyncio.sleep(seconds / SOAK_SAMPLES)
        samples.append(f"{target.process.memory_info().rss / 1e6:.1f}")
    print(f"  {name}, {sum(await clients):,} requests:", *samples, flush=True)


def soak(size: float) -> None:
    """Resident MB of the web process, at ten moments of steady traffic"""

    async def soak_all(targets: dict[str, Target]) -> None:
        await asyncio.gather(*(_soak(*each, SOAK_SECONDS * size) for each in targets.items()))

    with ExitStack() as stack:
        asyncio.run(soak_all(_arenas(stack, stack.enter_context(uvicorn("instant_model")))))


def main() -> None:
    sections = {"delay": delay, "soak": soak}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("section", choices=sections)
    parser.add_argument("--size", type=float, default=1, help="0.1 makes a tenth of the requests")
    options = parser.parse_args()
    if not 0 < options.size < math.inf:
        parser.error("--size must be above 0")
    print(sections[options.section].__doc__, flush=True)
    sections[options.section](options.size)


if __name__ == "__main__":
    main()
