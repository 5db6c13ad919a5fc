import importlib
from pathlib import Path

import pytest

from inference.engines.vllm.launch import VllmEngine
from tests.inference.deployers.serving import server_spec


async def vllm(scope, receive, send):
    await send({"type": "http.response.start", "status": 200})


@pytest.fixture
def ask(monkeypatch):
    """Sends a request through the launch's middleware, loaded as vLLM loads it."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    launch = VllmEngine(4096).launch(server_spec(), Path("/m"), host="127.0.0.1", port=1)
    module, name = launch.command[launch.command.index("--middleware") + 1].rsplit(".", 1)
    monkeypatch.syspath_prepend(launch.environment["PYTHONPATH"])
    monkeypatch.setenv(VllmEngine.key_variable, "the-key")
    guarded = getattr(importlib.import_module(module), name)(vllm)

    async def first_answer(path, key=None, kind="http"):
        answers = []

        async def send(message):
            answers.append(message.get("status", message["type"]))

        headers = [(b"authorization", f"Bearer {key}".encode())] if key else []
        await guarded({"type": kind, "path": path, "headers": headers}, None, send)
        return answers[0]

    return first_answer


@pytest.mark.parametrize("path", ["/invocations", "/tokenize", "/metrics", "/health/more"])
async def test_every_route_asks_for_the_key(ask, path):
    assert [await ask(path, key) for key in (None, "wrong", "the-key")] == [401, 401, 200]


async def test_a_websocket_needs_the_key_too(ask):
    assert await ask("/realtime", kind="websocket") == "websocket.close"


async def test_the_health_check_needs_no_key(ask):
    assert await ask(VllmEngine.health_path) == 200
