"""Eight LoRA adapters on SmolLM2, beside the base alone, on the transformers engine.

Run from a checkout: `python -m benchmarks.adapters`. Exits with 1 if a target is missed.
"""

import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import requests
import torch
from transformers import AutoModelForCausalLM

from inference.artifacts.fetch import fetch
from inference.artifacts.inspection.adapters import inspect_adapter
from inference.artifacts.resolve import resolve
from inference.artifacts.store import FolderStore
from inference.deployers.base import State
from inference.deployers.local import LocalDeployer
from inference.engines.choice import Engines
from inference.engines.machine import discover_machine
from tests.inference.deployers.serving import API_KEY, prepare, settled
from tests.inference.gguf_model import chat_model_folder
from tests.inference.lora import random_adapter

ADAPTERS, RANK, REPLY_TOKENS = 8, 16, 16
MAX_MEMORY_RATIO, MIN_SPEED_RATIO = 1.3, 5


def complete(base_url: str, model: str, tokens: int) -> None:
    body = {"model": model, "prompt": "Once upon a time", "max_tokens": tokens, "ignore_eos": True}
    headers = {"Authorization": f"Bearer {API_KEY}"}
    requests.post(f"{base_url}/completions", json=body, headers=headers).raise_for_status()


def ask_at_once(base_url: str, models: list[str], server: psutil.Process) -> tuple[int, float]:
    """The server's resident bytes afterwards, and the seconds that the replies took."""
    started = time.perf_counter()
    with ThreadPoolExecutor(len(models)) as pool:
        list(pool.map(lambda model: complete(base_url, model, REPLY_TOKENS), models))
    return server.memory_info().rss, time.perf_counter() - started


def measure(work: Path, deployer: LocalDeployer, store: FolderStore, engines: Engines) -> bool:
    folder, names = chat_model_folder(), [f"adapter-{number}" for number in range(ADAPTERS)]
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    for seed, name in enumerate(names):
        random_adapter(model, work / name, base=folder, seed=seed, r=RANK, lora_alpha=1)

    # Both are timed from a folder on this disk to the first token.
    started = time.perf_counter()
    base = resolve(str(folder), allow_folder=True)
    spec = prepare(base, store, engines, work, engine=engines.transformers)
    deployer.start(spec)
    status = settled(deployer)
    assert status.state == State.READY, deployer.log(spec.name)
    complete(status.base_url, spec.name, 1)
    deploy_seconds = time.perf_counter() - started
    server = psutil.Process(status.pid)
    alone, base_seconds = ask_at_once(status.base_url, [spec.name] * ADAPTERS, server)

    joins = []
    for name in names:
        started = time.perf_counter()
        source = resolve(str(work / name), allow_folder=True)
        inspect_adapter(source, base)
        fetch(source, work / "fetched")
        store.put(name, work / "fetched")
        deployer.adapters(status.base_url, API_KEY).load(name, store.local_folder(name))
        complete(status.base_url, name, 1)
        joins.append(time.perf_counter() - started)
    together, mixed_seconds = ask_at_once(status.base_url, names, server)

    memory, speed = together / alone, deploy_seconds / max(joins)
    print(f"Memory: {together / 1e6:.0f} MB with {ADAPTERS} adapters, {alone / 1e6:.0f} MB alone:")
    print(f"  {memory:.2f}× (at most {MAX_MEMORY_RATIO}×)")
    print(f"A full deploy: {deploy_seconds:.1f} s. A join: {statistics.median(joins):.2f} s,")
    print(f"  the slowest {max(joins):.2f} s: {speed:.1f}× as fast (at least {MIN_SPEED_RATIO}×)")
    print(f"A reply from each at once: {mixed_seconds / base_seconds:.2f}× the time of the base's")
    return memory <= MAX_MEMORY_RATIO and speed >= MIN_SPEED_RATIO


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        work, engines = Path(folder), Engines(discover_machine())
        store = FolderStore(work / "models")
        deployer = LocalDeployer(work / "servers", store, engines)
        try:
            sys.exit(0 if measure(work, deployer, store, engines) else 1)
        finally:
            deployer.stop_all()


if __name__ == "__main__":
    main()
