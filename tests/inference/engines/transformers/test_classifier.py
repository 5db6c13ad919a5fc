import asyncio

import pytest
import torch
from aiohttp.test_utils import TestClient, TestServer
from transformers import AutoModelForSequenceClassification

from inference.engines.transformers.api.classifier import Classifier
from inference.engines.transformers.api.server import ServedModel, build_app
from inference.engines.transformers.text.codec import TextCodec
from tests.inference.engines.transformers.tiny import (
    CHATML,
    VOCABULARY_SIZE,
    byte_tokenizer,
    tiny_model,
)

LIMIT = 48
CHAT = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]


class Desk:
    """A classifier whose steps the test takes, and which notes each text that its model reads."""

    def __init__(self, template=None, **config):
        self.codec, self.read = TextCodec(byte_tokenizer(template)), []
        model = tiny_model("bert", AutoModelForSequenceClassification, **config)
        model.get_input_embeddings().register_forward_pre_hook(self._note)
        served = ServedModel("tiny", self.codec, LIMIT, VOCABULARY_SIZE)
        self.classifier = Classifier(served, model, max_queue=1)
        app = build_app(served, self.classifier.routes(), "key")
        self.client = TestClient(TestServer(app), headers={"Authorization": "Bearer key"})

    def _note(self, _, inputs):
        self.read.append(self.codec.decode(inputs[0][0].tolist(), skip_special_tokens=False))

    async def __aenter__(self):
        await self.client.start_server()
        return self

    async def __aexit__(self, *_):
        await self.client.close()
        if self.codec.template:
            self.codec.template.close()

    async def send(self, **body):
        """Returns once the request is queued or refused."""
        queued = self.classifier.queued
        task = asyncio.create_task(self.client.post("/classify", json=body))
        while self.classifier.queued == queued and not task.done():  # noqa: ASYNC110
            await asyncio.sleep(0.005)
        return task

    def finish(self):
        while self.classifier.queued:
            self.classifier.step()

    async def classify(self, **body):
        task = await self.send(**body)
        self.finish()
        return await (await task).json()


async def test_each_kind_of_input_is_read():
    async with Desk() as desk:
        await desk.classify(input=["Text", ["Q", "A"], CHAT, CHAT[1:]])
        await desk.classify(messages=CHAT)
        await desk.classify(input="Alone")
    assert desk.read == ["Text", "QA", "HiHello", "Hello", "HiHello", "Alone"]


async def test_messages_go_through_the_chat_template():
    async with Desk(CHATML) as desk:
        await desk.classify(input=CHAT)
    assert desk.read == ["<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\nHello<|im_end|>\n"]


@pytest.mark.parametrize("template", [None, CHATML], ids=["pair", "template"])
async def test_the_reply_survives_a_long_context(template):
    reply = "A reply of thirty characters.."
    chat = [{"role": "user", "content": "x" * 999}, {"role": "assistant", "content": reply}]
    async with Desk(template) as desk:
        answer = await desk.classify(input=[chat])
    assert reply in desk.read[0]
    assert answer["usage"]["prompt_tokens"] == LIMIT


async def test_a_reply_longer_than_the_model_is_still_scored():
    async with Desk() as desk:
        answer = await desk.classify(input=[["Why?", "y" * 999]])
    assert desk.read == ["Why?" + "y" * (LIMIT - 4)]
    assert len(answer["data"]) == 1


@pytest.mark.parametrize(
    "config", [{"num_labels": 1}, {"num_labels": 3, "problem_type": "multi_label_classification"}]
)
async def test_independent_labels_each_get_their_own_probability(config):
    async with Desk(**config) as desk:
        (result,) = (await desk.classify(input="Text"))["data"]
    assert result["probs"] == pytest.approx(torch.tensor(result["logits"]).sigmoid().tolist())


@pytest.mark.parametrize("given", [None, [], "", [["a", "b", "c"]], [7]])
async def test_a_malformed_input_is_refused(given):
    async with Desk() as desk:
        assert (await desk.classify(input=given))["error"]["param"] == "input"


async def test_a_token_that_only_the_tokenizer_knows_never_reaches_the_model():
    async with Desk() as desk:
        desk.codec.tokenizer.add_tokens(["unheard"])
        answer = await desk.classify(input="unheard")
    assert "not in the model's vocabulary" in answer["error"]["message"]
    assert desk.read == []


async def test_a_battle_goes_between_two_background_inputs():
    async with Desk() as desk:
        background = await desk.send(input=["first", "second"], priority=10)
        desk.classifier.step()
        live = await desk.send(input="live")
        desk.finish()
        assert [(await task).status for task in (background, live)] == [200, 200]
    assert desk.read == ["first", "live", "second"]


async def test_a_full_queue_answers_429():
    async with Desk() as desk:
        tasks = [await desk.send(input="Text") for _ in range(3)]
        desk.finish()
        assert [(await task).status for task in tasks] == [200, 200, 429]
