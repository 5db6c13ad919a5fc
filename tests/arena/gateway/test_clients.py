"""OpenAI's client for Node, and all three clients against a real model."""

import os
import subprocess
from pathlib import Path

import openai
import pytest
from langchain_openai import ChatOpenAI

from tests.arena.gateway.conftest import ask, text_of
from tests.arena.gateway.test_completions import TWO_CALLS, WEATHER
from tests.support import CHAT_MODEL, REPOSITORY, program

CAPITAL = [{"role": "user", "content": "What is the capital of France?"}]


def run_node(*arguments):
    modules = REPOSITORY / ".tools/openai-node/node_modules"
    if not modules.is_dir() and not os.environ.get("RINGSIDE_TEST_REQUIRE_TOOLS"):
        pytest.skip("OpenAI's client for Node is not installed; `make tools` installs it")
    command = [program("node"), Path(__file__).with_name("client.cjs"), *arguments]
    environment = os.environ | {"NODE_PATH": str(modules)}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.stdout == "passed\n", result.stderr


def test_nodes_client_streams_calls_tools_and_retries(gateway, shop):
    gateway.add("kestrel", "It is Paris.")
    gateway.add("wren", capabilities=["tools"])
    gateway.add("busy")
    gateway.add("broken")
    gateway.server.script("wren", raw=TWO_CALLS)
    gateway.server.script("busy", busy_times=2, retry_after="3600")
    gateway.server.script("broken", fail_after=2)
    run_node(f"{gateway.url}/v1", shop.api_key)


@pytest.mark.real_model
def test_every_client_talks_to_a_real_model(site):
    name = site.submit(model_repo=CHAT_MODEL, generation_params={"temperature": 0})
    site.wait_until_deployed(name)
    key = site.api("POST", "keys/", {"name": "Real", "models": [name]})["key"]
    client = openai.OpenAI(base_url=f"{site.url}/v1", api_key=key)
    cut = ask(client, messages=CAPITAL, max_tokens=3)
    assert (cut.model, cut.usage.completion_tokens) == (name, 3)
    assert cut.choices[0].finish_reason == "length"
    # Far more than its context holds, as products ask for.
    stopped = text_of(ask(client, messages=CAPITAL, stream=True, stop="Paris", max_tokens=16_000))
    assert stopped == "The capital of France is"
    with pytest.raises(openai.BadRequestError, match="tools"):
        ask(client, tools=[WEATHER])
    with pytest.raises(openai.BadRequestError) as refusal:
        ask(client, messages=[{"role": "user", "content": "word " * 20_000}])
    assert refusal.value.code == "context_length_exceeded"
    chat = ChatOpenAI(model="champion", base_url=f"{site.url}/v1", api_key=key, max_tokens=12)
    assert "Paris" in "".join(chunk.content for chunk in chat.stream(CAPITAL))
    run_node(f"{site.url}/v1", key, "champion")
