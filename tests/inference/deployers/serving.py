"""Helpers for tests that start model servers."""

import requests

from inference.artifacts.fetch import fetch
from inference.artifacts.inspection.models import inspect_model
from inference.artifacts.model_info import ModelInfo
from inference.deployers.base import State
from inference.engines.base import ServerSpec
from inference.engines.capacity import Placement, place
from inference.engines.quantize import quantize
from tests.support import wait_for

API_KEY = "key-of-this-server"
LLAMA_8B = ModelInfo(
    architecture="LlamaForCausalLM",
    task="generate",
    num_parameters=8_030_261_248,
    weights_bytes=16_060_522_496,
    context_length=131_072,
    has_chat_template=True,
    kv_bytes_per_token=131_072,
    attention_heads=32,
)


def server_spec(**changes):
    fields = {
        "name": "model-1",
        "engine": "vllm",
        "artifact_key": "abc",
        "info": LLAMA_8B,
        "placement": Placement(memory_bytes=4 << 30),
        "api_key": API_KEY,
    }
    return ServerSpec(**fields | changes)


def settled(deployer, name="model-1", seconds=120):
    wait_for(lambda: deployer.status(name).state != State.STARTING, f"{name} to start", seconds)
    return deployer.status(name)


def prepare(source, store, engines, work, *, quantization=None, engine=None):
    """The pipeline up to the deploy stage."""
    info = inspect_model(source, task=None)
    engine = engine or engines.for_model(info, quantization)
    key, folder = source.artifact_key(quantization), work / "fetched"
    fetch(source, folder)
    if quantization:
        folder = quantize(engine, info, quantization, source=folder, target=work / "small").folder
    store.put(key, folder)
    placement = place(engines.demand(engine, info, quantization), engines.machine, [])
    return server_spec(
        engine=engine.name,
        artifact_key=key,
        info=info,
        placement=placement,
        quantization=quantization,
        threads=1,
    )


def ask_capital(base_url, key=API_KEY):
    question = {"role": "user", "content": "What is the capital of France?"}
    return requests.post(
        f"{base_url}/chat/completions",
        json={"model": "model-1", "messages": [question], "temperature": 0, "max_tokens": 10},
        headers={"Authorization": f"Bearer {key}"},
        timeout=300,
    )
