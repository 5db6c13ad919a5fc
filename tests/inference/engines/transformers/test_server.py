"""The HTTP interface, on real server processes with tiny random models."""

import contextlib
import os
import socket
import subprocess
import sys

import openai
import psutil
import pytest
import requests
from transformers import AutoModelForSequenceClassification

from tests.inference.engines.transformers.tiny import byte_tokenizer, logits_of, save, tiny_model
from tests.support import REPOSITORY, wait_for

pytestmark = pytest.mark.slow

KEY = "key-of-this-server"
HELLO = [{"role": "user", "content": "Hello"}]
CONTEXT_LENGTH = 1_000_000
ENDLESS = {"prompt": "a", "max_tokens": CONTEXT_LENGTH, "ignore_eos": True}


class Running:
    def __init__(self, folder, *arguments):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        command = [sys.executable, "-P", "-m", "inference.engines.transformers", "--threads", "1"]
        command += ["--model", folder, "--port", str(port), "--served-model-name", "tiny"]
        self.process = subprocess.Popen(
            [*command, "--dtype", "float32", *arguments],
            env=os.environ | {"RINGSIDE_ENGINE_KEY": KEY, "PYTHONPATH": str(REPOSITORY)},
            stderr=subprocess.PIPE,
            text=True,
        )

    def is_ready(self):
        assert self.process.poll() is None, self.process.stderr.read()
        with contextlib.suppress(requests.ConnectionError):
            return requests.get(f"{self.url}/health").ok
        return False

    def post(self, path, *, timeout=120, **body):
        headers = {"Authorization": f"Bearer {KEY}"}
        stream = body.get("stream", False)
        return requests.post(
            self.url + path, json=body, headers=headers, stream=stream, timeout=timeout
        )


@contextlib.contextmanager
def serving(folder, *arguments):
    server = Running(folder, *arguments)
    with server.process:
        try:
            wait_for(server.is_ready, seconds=400)
            yield server
        finally:
            server.process.kill()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = save(tiny_model(max_position_embeddings=2**21), tmp_path_factory.mktemp("model"))
    limits = ["--max-batch-size", "2", "--max-queue", "0", "--max-model-len", str(CONTEXT_LENGTH)]
    with serving(folder, *limits) as running:
        yield running


@pytest.fixture
def client(server):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key=KEY, max_retries=0) as official:
        yield official


def has_room(server):
    return server.post("/v1/completions", prompt="a", n=2, max_tokens=1).ok


def test_the_official_client_lists_the_model(client):
    assert [(m.id, m.max_model_len) for m in client.models.list()] == [("tiny", CONTEXT_LENGTH)]


def test_the_official_client_gets_the_same_chat_streamed_or_whole(client):
    ask = {"model": "tiny", "messages": HELLO, "n": 2, "seed": 3, "max_completion_tokens": 9}
    whole = client.chat.completions.create(**ask)
    with client.chat.completions.stream(**ask, stream_options={"include_usage": True}) as stream:
        list(stream)
        streamed = stream.current_completion_snapshot
    replies = [(c.message.role, c.message.content, c.finish_reason) for c in whole.choices]
    assert [
        (c.message.role, c.message.content, c.finish_reason) for c in streamed.choices
    ] == replies
    assert replies[0] != replies[1]
    assert (whole.usage.prompt_tokens, whole.usage.completion_tokens) == (24, 18)
    assert streamed.usage.prompt_tokens_details.cached_tokens == 23


def test_the_official_client_gets_the_same_completion_streamed_or_whole(client):
    ask = {"model": "tiny", "prompt": "Once", "temperature": 0}
    chunks = client.completions.create(**ask, stream=True)
    streamed = "".join(chunk.choices[0].text for chunk in chunks)
    assert streamed == client.completions.create(**ask).choices[0].text != ""


def test_another_models_name_is_not_found(client):
    with pytest.raises(openai.NotFoundError, match="'other' is not served"):
        client.completions.create(model="other", prompt="a")


@pytest.mark.parametrize("path", ["/v1/models", "/v1/completions", "/tokenize", "/nowhere"])
@pytest.mark.parametrize("header", ["", "Bearer wrong", "Bearer é"])
def test_everything_but_health_needs_the_key(server, path, header):
    response = requests.get(server.url + path, headers={"Authorization": header})
    assert (response.status_code, response.json()["error"]["code"]) == (401, "invalid_api_key")


def test_every_faulty_field_is_named_at_once(server):
    response = server.post("/v1/chat/completions", messages=[], top_p=2, n=0, best_of=3)
    assert response.status_code == 400
    assert all(f"{name}:" in response.text for name in ("messages", "top_p", "n", "best_of"))


@pytest.mark.parametrize(
    ("prompt", "reason"),
    [("", "is empty"), ([9999], "vocabulary"), ([5] * 10**6, "context length")],
    ids=["empty", "unknown-token", "long"],
)
def test_an_unusable_prompt_is_refused(server, prompt, reason):
    response = server.post("/v1/completions", prompt=prompt)
    assert (response.status_code, reason in response.text) == (400, True)


@pytest.mark.parametrize(
    ("data", "status"),
    [(b"{", 400), (b"[]", 400), (b"\xff", 400), (b"[" * 10**5, 400), (b" " * 2**23, 413)],
    ids=["cut", "list", "binary", "deep", "huge"],
)
def test_a_malformed_body_gets_an_error_in_openais_shape(server, data, status):
    headers = {"Authorization": f"Bearer {KEY}"}
    response = requests.post(f"{server.url}/v1/completions", data=data, headers=headers)
    assert response.status_code == status
    assert response.json()["error"]["type"] == "invalid_request_error"


def test_half_an_emoji_is_read_as_a_replacement_character(server):
    tokens = server.post("/tokenize", prompt="a\ud83e").json()["tokens"]
    assert server.post("/detokenize", tokens=tokens).json() == {"prompt": "a\ufffd"}


def test_tokenized_messages_read_back_as_the_models_input(server):
    tokens = server.post("/tokenize", messages=HELLO).json()["tokens"]
    prompt = server.post("/detokenize", tokens=tokens).json()["prompt"]
    assert prompt == "<|im_start|>user\nHello<|im_end|>\n<|im_start|>assistant\n"


def test_truncation_keeps_the_end_of_the_prompt(server):
    cut = server.post("/v1/completions", prompt="abcdef", truncate_prompt_tokens=3, temperature=0)
    short = server.post("/v1/completions", prompt="def", temperature=0)
    assert cut.json()["choices"] == short.json()["choices"]
    assert cut.json()["usage"]["prompt_tokens"] == 3


def test_a_full_queue_answers_429_until_a_stream_is_closed(server):
    with server.post("/v1/completions", **ENDLESS, n=2, stream=True):
        refused = server.post("/v1/completions", prompt="a")
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
    assert wait_for(lambda: has_room(server), seconds=60)


def test_a_client_that_gives_up_on_a_whole_reply_cancels_it(server):
    with pytest.raises(requests.Timeout):
        server.post("/v1/completions", **ENDLESS, n=2, timeout=1)
    assert wait_for(lambda: has_room(server), seconds=60)


def test_a_battle_overtakes_background_work_that_fills_the_batch(server):
    with server.post("/v1/completions", **ENDLESS, n=2, stream=True, priority=10):
        assert has_room(server)


def test_sigterm_in_mid_reply_ends_the_server_and_its_helper(tmp_path):
    with serving(save(tiny_model(max_position_embeddings=2**21), tmp_path)) as server:
        (helper,) = psutil.Process(server.process.pid).children()
        with server.post("/v1/completions", **ENDLESS, stream=True):
            server.process.terminate()
            assert server.process.wait(30) == 0
    assert wait_for(lambda: not helper.is_running() or helper.status() == psutil.STATUS_ZOMBIE)


def test_a_failed_load_ends_in_one_sentence(tmp_path):
    process = Running(tmp_path).process
    last_line = process.communicate(timeout=400)[1].splitlines()[-1]
    assert (process.returncode, last_line) == (1, "The model has no readable config.json.")


def test_a_classifier_is_served_in_vllms_shape(tmp_path):
    model = tiny_model("llama", AutoModelForSequenceClassification, id2label={0: "no", 1: "yes"})
    with serving(save(model, tmp_path), "--task", "classify") as server:
        answer = server.post("/classify", input=["One", "Another"]).json()
    logits = logits_of(model, byte_tokenizer().encode("Another"))
    assert answer["data"][1] == {
        "index": 1,
        "label": ["no", "yes"][logits.argmax()],
        "labels": ["no", "yes"],
        "num_classes": 2,
        "logits": pytest.approx(logits.tolist(), abs=1e-4),
        "probs": pytest.approx(logits.softmax(0).tolist(), abs=1e-4),
    }
    assert answer["usage"]["prompt_tokens"] == 10


def test_template_variables_and_the_reasoning_effort_reach_the_template(tmp_path):
    template = "{{ messages[0].content }}{{ reasoning_effort }}{{ '!!' if think is false }}"
    with serving(save(tiny_model(), tmp_path, template)) as server:

        def prompt_tokens(**fields):
            answer = server.post("/v1/chat/completions", messages=HELLO, max_tokens=1, **fields)
            return answer.json()["usage"]["prompt_tokens"]

        plain, off = (
            prompt_tokens(repetition_penalty=1.2),
            {"chat_template_kwargs": {"think": False}},
        )
        assert prompt_tokens(reasoning_effort="low", **off) == plain + len("low!!")
        assert server.post("/tokenize", messages=HELLO, **off).json()["count"] == plain + 2
