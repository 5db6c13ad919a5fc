"""One real chat model on each real engine, started as a deployment starts it."""

import os
from dataclasses import dataclass

import psutil
import pytest

from inference.artifacts.resolve import resolve
from inference.artifacts.store import FolderStore
from inference.chat.recipes import Server
from inference.deployers.adapters import AdapterClient
from inference.deployers.base import State
from inference.deployers.local import LocalDeployer
from inference.engines.choice import Engines
from inference.engines.machine import discover_machine
from tests.inference.deployers.serving import prepare, settled
from tests.inference.gguf_model import gguf_model
from tests.support import CHAT_MODEL, program


@dataclass(frozen=True)
class Deployed:
    server: Server
    process: psutil.Process
    adapters: AdapterClient


def engines_and_source(name):
    machine = discover_machine()
    if name == "llama_cpp":
        engines, file = Engines(machine, llama_server=program("llama-server")), gguf_model()
        return engines, resolve(str(file.parent), gguf_file=file.name, allow_folder=True)
    python = os.environ.get("RINGSIDE_TEST_VLLM_PYTHON")
    if name == "vllm" and not python:
        pytest.skip("RINGSIDE_TEST_VLLM_PYTHON does not name a Python that has vLLM")
    return Engines(machine, vllm_python=python), resolve(CHAT_MODEL)


@pytest.fixture(scope="package", params=["transformers", "llama_cpp", "vllm"])
def deployed(request, tmp_path_factory):
    engines, source = engines_and_source(request.param)
    work = tmp_path_factory.mktemp(request.param)
    store = FolderStore(work / "models")
    spec = prepare(source, store, engines, work, engine=engines[request.param])
    deployer = LocalDeployer(work / "servers", store, engines)
    try:
        deployer.start(spec)
        status = settled(deployer, seconds=900)
        assert status.state == State.READY, deployer.log(spec.name)
        server = Server(
            status.base_url, spec.name, spec.api_key, dialect=spec.engine, allow_private=True
        )
        yield Deployed(
            server, psutil.Process(status.pid), deployer.adapters(status.base_url, spec.api_key)
        )
    finally:
        deployer.stop_all()


@pytest.fixture
def server(deployed):
    return deployed.server
