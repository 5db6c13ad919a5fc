"""What can be checked without vLLM. The conformance suite has the rest."""

import asyncio
from pathlib import Path

import pytest

from inference.artifacts.inspection.adapters import AdapterInfo
from inference.engines.vllm.launch import VllmEngine
from inference.engines.vllm.plugins.ringside_uploads import ReceiveAdapters
from inference.errors import PermanentError
from tests.inference.deployers.serving import LLAMA_8B, server_spec

ENGINE = VllmEngine(4096)
WEIGHTS = "/v1/adapters/wren/adapter_model.safetensors"


def launch(info):
    return ENGINE.launch(server_spec(info=info), Path("/model"), host="127.0.0.1", port=1)


def test_a_server_starts_ready_for_adapters():
    started = launch(LLAMA_8B)
    assert "--enable-lora --max-lora-rank 64 --max-loras 4" in " ".join(started.arguments)
    assert started.environment["VLLM_ALLOW_RUNTIME_LORA_UPDATING"] == "1"


def test_a_model_that_vllm_cannot_adapt_starts_without_and_refuses_adapters():
    info = LLAMA_8B.model_copy(update={"architecture": "GPT2LMHeadModel"})
    assert "--enable-lora" not in launch(info).arguments
    with pytest.raises(PermanentError, match="no adapter on a GPT2LMHeadModel"):
        ENGINE.check_adapter(
            info, AdapterInfo(rank=8, num_parameters=1, has_own_chat_template=False)
        )


def test_a_sparse_model_starts_without_adapters():
    assert (
        "--enable-lora" not in launch(LLAMA_8B.model_copy(update={"has_experts": True})).arguments
    )
    assert not ENGINE.takes_adapters(
        LLAMA_8B.model_copy(update={"architecture": "GptOssForCausalLM"})
    )


def test_a_small_models_slots_are_reserved():
    sizes = {"weights_bytes": 1000, "kv_bytes_per_token": 0, "lora_parameters_per_rank": 10}
    demand = ENGINE.demand(LLAMA_8B.model_copy(update=sizes), None, on_gpu=True)
    assert demand.gpu_bytes == 1000 + 4 * 64 * 10 * 2


@pytest.fixture
def send(tmp_path, monkeypatch):
    monkeypatch.setenv("RINGSIDE_ADAPTER_UPLOADS", str(tmp_path))

    async def vllm(scope, receive, send):
        await send({"status": 404})

    async def run(method, path, *messages):
        incoming, outgoing = asyncio.Queue(), asyncio.Queue()
        for message in messages:
            incoming.put_nowait({"type": "http.request"} | message)
        scope = {"type": "http", "method": method, "path": path}
        await ReceiveAdapters(vllm)(scope, incoming.get, outgoing.put)
        return outgoing.get_nowait()["status"]

    return run


async def test_an_upload_is_kept_until_it_is_deleted(send, tmp_path):
    assert await send("PUT", WEIGHTS, {"body": b"a", "more_body": True}, {"body": b"b"}) == 204
    assert (tmp_path / "wren/adapter_model.safetensors").read_bytes() == b"ab"
    assert await send("DELETE", "/v1/adapters/wren") == 204
    assert not list(tmp_path.iterdir())


async def test_half_an_upload_is_not_kept(send, tmp_path):
    await send("PUT", WEIGHTS, {"body": b"a", "more_body": True}, {"type": "http.disconnect"})
    assert not (tmp_path / "wren/adapter_model.safetensors").exists()


@pytest.mark.parametrize(
    "path", ["/v1/adapters/wren/adapter_model.bin", "/v1/adapters/wren", "/v1/models"]
)
async def test_no_other_file_is_taken(send, tmp_path, path):
    assert await send("PUT", path, {"body": b"a"}) == 404
    assert not list(tmp_path.iterdir())
