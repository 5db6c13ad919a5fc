"""The transformers engine over HTTP, beside plain `generate` and `llama-server`.

Run from a checkout: `python -m benchmarks.engine`. Exits with 1 if a target is missed.
"""

import argparse
import random
import secrets
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from pydoc_data.topics import topics

import psutil
import pytest
import requests
import torch

from inference.artifacts.inspection.models import inspect_model
from inference.artifacts.resolve import resolve
from inference.engines.base import Engine, ServerSpec, child_environment
from inference.engines.capacity import Placement
from inference.engines.choice import Engines
from inference.engines.machine import discover_machine
from inference.engines.transformers.quantize import quantize, weights_bytes
from inference.engines.transformers.weights import loading
from tests.inference.gguf_model import chat_model_folder, gguf_model
from tests.support import program

LONG_PROMPT, SHORT_PROMPT, NEW_MESSAGE, REPLY, SHORT_REPLY = 1024, 32, 16, 64, 32
DEVICE = loading.choose_device("auto")
DTYPE = loading.choose_dtype("auto", DEVICE)
RANDOM = random.Random(0)


def prompt(length: int) -> list[int]:
    """New each time, so that no cache has seen it."""
    return [RANDOM.randrange(300, 30_000) for _ in range(length)]


class PlainGenerate:
    def __init__(self, folder: Path) -> None:
        self.model = loading.load_model(folder, "generate", DTYPE, DEVICE)

    def remember(self, tokens: list[int]) -> None:
        """It keeps nothing between calls."""

    def complete(self, tokens: list[int], count: int, n: int = 1) -> None:
        inputs = torch.tensor([tokens], device=DEVICE)
        self.model.generate(
            inputs,
            attention_mask=torch.ones_like(inputs),
            do_sample=True,
            top_k=40,
            min_new_tokens=count,
            max_new_tokens=count,
            num_return_sequences=n,
        )


class Server:
    def __init__(self, url: str, key: str, process: psutil.Process) -> None:
        self.url, self.process = url, process
        self.headers = {"Authorization": f"Bearer {key}"}

    def remember(self, tokens: list[int]) -> None:
        self.complete(tokens, 1)

    def complete(self, tokens: list[int], count: int, n: int = 1) -> None:
        body = {"prompt": tokens, "max_tokens": count, "n": n, "ignore_eos": True}
        body |= {"temperature": 1, "top_k": 40, "top_p": 1, "min_p": 0, "stream": True}
        response = requests.post(f"{self.url}/v1/completions", json=body, headers=self.headers)
        if response.text.replace(" ", "").count('"finish_reason":"length"') != n:
            raise RuntimeError(f"An incomplete answer: {response.text[-300:]}")

    def is_ready(self) -> bool:
        with suppress(requests.ConnectionError):
            return requests.get(f"{self.url}/health").ok
        return False


@contextmanager
def serving(engine: Engine, folder: Path, gguf_file: str | None = None) -> Iterator[Server]:
    source = resolve(str(folder), gguf_file=gguf_file, allow_folder=True)
    spec = ServerSpec(
        name="benchmark",
        engine=engine.name,
        artifact_key="benchmark",
        info=inspect_model(source, task="generate"),
        placement=Placement(memory_bytes=0),
        api_key=secrets.token_hex(),
    )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launch = engine.launch(spec, folder, host="127.0.0.1", port=port)
    environment = child_environment(launch) | {engine.key_variable: spec.api_key}
    with subprocess.Popen(launch.command, env=environment, stderr=subprocess.DEVNULL) as process:
        try:
            server = Server(f"http://127.0.0.1:{port}", spec.api_key, psutil.Process(process.pid))
            while not server.is_ready():
                if process.poll() is not None:
                    sys.exit(f"This command failed: {' '.join(launch.command)}")
                time.sleep(0.2)
            server.complete(prompt(SHORT_PROMPT), 8)
            yield server
        finally:
            process.kill()


def seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def at_once(servers: list[Server], count: int) -> None:
    with ThreadPoolExecutor(len(servers)) as pool:
        list(pool.map(lambda server: server.complete(prompt(SHORT_PROMPT), count), servers))


def measure(engine: PlainGenerate | Server, repeats: int) -> dict[str, float]:
    complete = engine.complete
    history = prompt(LONG_PROMPT)
    engine.remember(history)
    times = {
        "second turn": seconds(lambda: complete(history + prompt(NEW_MESSAGE), 1), repeats),
        "one stream": seconds(lambda: complete(prompt(SHORT_PROMPT), REPLY), repeats),
        "best of 4": seconds(lambda: complete(prompt(LONG_PROMPT), REPLY, n=4), repeats),
        "8 in turn": seconds(
            lambda: [complete(prompt(SHORT_PROMPT), SHORT_REPLY) for _ in range(8)], repeats
        ),
    }
    if isinstance(engine, Server):
        times["8 at once"] = seconds(lambda: at_once([engine] * 8, SHORT_REPLY), repeats)
    return times


def show(name: str, times: dict[str, float]) -> dict[str, float]:
    print(f"{name:<22}", *(f"{work} {time:.2f} s |" for work, time in times.items()), flush=True)
    return times


def meets_targets(ours: dict[str, float], plain: dict[str, float]) -> bool:
    ratios = {
        "Best of 4": (plain["best of 4"] / ours["best of 4"], 3),
        "First token of a second turn": (plain["second turn"] / ours["second turn"], 8),
        "8 at once, against generate's 8 in turn": (plain["8 in turn"] / ours["8 at once"], 3.5),
        "8 at once, against its own 8 in turn": (ours["8 in turn"] / ours["8 at once"], 3.5),
        "One stream": (plain["one stream"] / ours["one stream"], 1),
    }
    for name, (ratio, target) in ratios.items():
        print(
            f"{name:<40} {ratio:5.1f}x  target {target}x  {'met' if ratio >= target else 'MISSED'}"
        )
    return all(ratio >= target for ratio, target in ratios.values())


def compare_engines(folder: Path, repeats: int) -> bool:
    engine = Engines(discover_machine()).transformers
    with ExitStack() as stack:
        first, second = (stack.enter_context(serving(engine, folder)) for _ in range(2))
        ours = show("transformers engine", measure(first, repeats))
        both = seconds(lambda: at_once([first, second], REPLY), repeats)
        show("two of its servers", {"one stream each": both})
    generate = PlainGenerate(folder)
    generate.complete(prompt(SHORT_PROMPT), 8)
    plain = show("generate", measure(generate, repeats))
    return meets_targets(ours, plain)


def measure_llama_server(repeats: int) -> None:
    try:
        llama = Engines(discover_machine(), llama_server=program("llama-server")).llama_cpp
    except pytest.skip.Exception as absent:
        print(absent)
    else:
        with serving(llama, gguf_model().parent, gguf_model().name) as server:
            show("llama-server, Q8_0", measure(server, repeats))


def compare_int8(folder: Path, repeats: int) -> None:
    """Perplexity is on the chapter "Execution model" of Python's reference."""
    text = loading.load_tokenizer(folder).encode(topics["execmodel"])[:LONG_PROMPT]
    tokens = torch.tensor([text], device=DEVICE)
    with tempfile.TemporaryDirectory() as small:
        quantize(folder, Path(small))
        for name, each in (("as published", folder), ("int8", Path(small))):
            perplexity = PlainGenerate(each).model(tokens, labels=tokens).loss.exp()
            with serving(Engines(discover_machine()).transformers, each) as server:
                stream = seconds(lambda: server.complete(prompt(SHORT_PROMPT), REPLY), repeats)
                resident = server.process.memory_info().rss
            print(
                f"{name:<13} weights {weights_bytes(each) / 1e6:.0f} MB | resident"
                f" {resident / 1e6:.0f} MB | perplexity {perplexity:.2f}"
                f" | one stream {stream:.2f} s"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="the median is shown")
    parser.add_argument("--int8", action="store_true", help="compare int8 weights instead")
    parser.add_argument("--model", type=Path, help="a folder to serve, in place of SmolLM2-135M")
    options = parser.parse_args()
    folder = options.model or chat_model_folder()
    print(f"{DEVICE}, {torch.get_num_threads()} threads, {DTYPE}")
    if options.int8:
        compare_int8(folder, options.repeats)
        return
    met = compare_engines(folder, options.repeats)
    if not options.model:
        measure_llama_server(options.repeats)
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
