"""From a repo to an answer and back to nothing, on each real engine."""

import os
from urllib.parse import urljoin

import psutil
import pytest
import requests

from inference.artifacts.disk import folder_size
from inference.artifacts.resolve import resolve
from inference.artifacts.store import FolderStore
from inference.deployers.base import State
from inference.deployers.local import LocalDeployer
from inference.engines.choice import Engines
from inference.engines.machine import Machine, discover_machine
from tests.inference.deployers.serving import ask_capital, prepare, settled
from tests.inference.gguf_model import gguf_model
from tests.support import CHAT_MODEL, program

pytestmark = [pytest.mark.real_model, pytest.mark.timeout(1200)]
MACHINE = Machine(memory_bytes=16 << 30)


@pytest.fixture
def store(tmp_path):
    return FolderStore(tmp_path / "models")


def check_serving(spec, store, engines):
    deployer = LocalDeployer(store.root.with_name("servers"), store, engines)
    try:
        deployer.start(spec)
        status = settled(deployer, seconds=900)
        assert status.state == State.READY, deployer.log(spec.name)
        assert "Paris" in ask_capital(status.base_url).text
        assert ask_capital(status.base_url, key="wrong").status_code == 401
        if spec.engine == "vllm":
            invocations = urljoin(status.base_url, "/invocations")
            assert requests.post(invocations, json={}, timeout=60).status_code == 401
        assert deployer.status(spec.name).memory_bytes < 1.25 * spec.placement.memory_bytes
        server = psutil.Process(status.pid)
        tree = [server, *server.children(recursive=True)]
    finally:
        deployer.stop_all()
    assert all(not p.is_running() or p.status() == psutil.STATUS_ZOMBIE for p in tree)


def gguf_source(file_type):
    path = gguf_model(file_type)
    return resolve(str(path.parent), gguf_file=path.name, allow_folder=True)


@pytest.mark.parametrize("quantization", [None, "int8"])
def test_transformers_serves_a_hub_model(store, tmp_path, quantization):
    engines, source = Engines(MACHINE), resolve(CHAT_MODEL)
    spec = prepare(source, store, engines, tmp_path, quantization=quantization)
    assert (spec.engine, spec.info.num_parameters) == ("transformers", 134_515_008)
    assert (folder_size(store.path(spec.artifact_key)) < source.size) == bool(quantization)
    check_serving(spec, store, engines)


def test_llama_cpp_serves_a_file_that_it_quantized(store, tmp_path):
    engines, source = Engines(MACHINE, llama_server=program("llama-server")), gguf_source("F16")
    spec = prepare(source, store, engines, tmp_path, quantization="Q6_K")
    assert (spec.engine, spec.info.num_parameters) == ("llama_cpp", 134_515_008)
    assert spec.info.kv_bytes_per_token == 23_040
    assert folder_size(store.path(spec.artifact_key)) < 0.6 * source.size
    check_serving(spec, store, engines)


def test_llama_cpp_says_why_a_file_does_not_load(store, tmp_path):
    engines = Engines(MACHINE, llama_server=program("llama-server"))
    spec = prepare(gguf_source("Q8_0"), store, engines, tmp_path)
    os.truncate(store.path(spec.artifact_key) / spec.info.gguf_file, 50_000_000)
    deployer = LocalDeployer(tmp_path / "servers", store, engines)
    try:
        deployer.start(spec)
        assert "not within the file bounds" in settled(deployer).reason
    finally:
        deployer.stop_all()


def test_vllm_serves_a_hub_model(store, tmp_path):
    python = os.environ.get("RINGSIDE_TEST_VLLM_PYTHON")
    if not python:
        pytest.skip("RINGSIDE_TEST_VLLM_PYTHON does not name a Python that has vLLM")
    engines = Engines(discover_machine(), vllm_python=python)
    spec = prepare(resolve(CHAT_MODEL), store, engines, tmp_path, engine=engines.vllm)
    check_serving(spec, store, engines)
