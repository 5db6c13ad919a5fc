"""Loading adapters into a running server, from this machine's disk and as a pod gets them."""

import json
import shutil

import pytest
import requests

from inference.deployers.adapters import AdapterClient
from inference.errors import PermanentError, RetryableError
from tests.inference.engines.transformers.test_server import KEY, serving
from tests.inference.engines.transformers.tiny import (
    byte_tokenizer,
    greedy_reference,
    prompt_of,
    save,
    tiny_model,
)
from tests.inference.lora import random_adapter

pytestmark = pytest.mark.slow

PROMPT = prompt_of(12)


@pytest.fixture(scope="module")
def uploads(tmp_path_factory):
    return tmp_path_factory.mktemp("uploads")


@pytest.fixture(scope="module")
def engine(tmp_path_factory, uploads):
    folder = save(tiny_model(), tmp_path_factory.mktemp("model"))
    with serving(folder, "--enable-lora", "--adapter-uploads", uploads) as running:
        yield running


@pytest.fixture(params=["local", "pod"])
def client(request, engine, uploads):
    client = AdapterClient(f"{engine.url}/v1", KEY, uploads if request.param == "pod" else None)
    yield client
    for name in client.loaded():
        client.unload(name)


def complete(engine, model, **body):
    body = {"prompt": PROMPT, "temperature": 0, "max_tokens": 8, "ignore_eos": True} | body
    return engine.post("/v1/completions", model=model, **body)


def says_the_same(engine, name, reference):
    expected = greedy_reference(reference, PROMPT, 8)
    decode = byte_tokenizer().decode
    text = complete(engine, name).json()["choices"][0]["text"]
    return text.strip("\ufffd") == decode(expected, skip_special_tokens=True).strip("\ufffd")


def test_an_adapter_answers_between_loading_and_unloading(engine, client, uploads, tmp_path):
    reference = random_adapter(tiny_model(), tmp_path)
    for _ in range(2):
        client.load("wren", tmp_path)
    assert client.loaded() == {"wren"}
    assert says_the_same(engine, "wren", reference)
    assert not says_the_same(engine, "tiny", reference)
    for _ in range(2):
        client.unload("wren")
    assert complete(engine, "wren").status_code == 404
    assert not list(uploads.iterdir())


def test_a_name_that_is_used_again_gets_nothing_of_the_old_adapter(engine, client, tmp_path):
    for seed in (1, 2):
        reference = random_adapter(tiny_model(), tmp_path, seed=seed)
        client.load("wren", tmp_path)
        assert says_the_same(engine, "wren", reference)
        client.unload("wren")


def test_a_reply_under_way_outlives_its_adapter(engine, client, tmp_path):
    random_adapter(tiny_model(), tmp_path / "wren")
    client.load("wren", tmp_path / "wren")
    whole = complete(engine, "wren", max_tokens=100).json()["choices"][0]["text"]
    with complete(engine, "wren", max_tokens=100, stream=True) as stream:
        client.unload("wren")
        shutil.rmtree(tmp_path / "wren")
        chunks = [json.loads(line[6:]) for line in stream.iter_lines() if b"{" in line]
    assert "".join(chunk["choices"][0]["text"] for chunk in chunks) == whole


def test_a_broken_adapter_is_refused_and_the_server_goes_on(engine, client, uploads, tmp_path):
    random_adapter(tiny_model(hidden_size=64), tmp_path)
    with pytest.raises(PermanentError, match="does not have that layer's shape"):
        client.load("wide", tmp_path)
    assert client.loaded() == set()
    assert not list(uploads.iterdir())
    assert says_the_same(engine, "tiny", tiny_model())


def test_adapters_are_changed_only_with_the_key(engine, uploads):
    with pytest.raises(RetryableError, match="401"):
        AdapterClient(f"{engine.url}/v1", "wrong").unload("wren")
    upload = requests.put(f"{engine.url}/v1/adapters/wren/adapter_config.json", b"{}")
    assert upload.status_code == 401
    assert not list(uploads.iterdir())
