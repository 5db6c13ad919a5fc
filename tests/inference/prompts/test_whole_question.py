"""A model gets what was asked, all of it and as text."""

import pytest

from inference.chat.request import ChatRequest, Message
from inference.errors import PromptTooLong, RequestRejected
from inference.prompts.formatter import PRESETS
from inference.prompts.personas import Persona
from tests.inference.scripted import ask, served
from tests.scripted_server import last_text

LONG = "Count the gulls. " + "A gull sat on the pier. " * 300


async def test_by_default_an_endpoint_gets_everything_and_no_limit(server):
    answer = await ask(served(server), Persona(LONG).request(Message("user", LONG)))
    [request] = server.requests
    assert [message["content"] for message in request.body["messages"]] == [LONG, LONG]
    assert "max_tokens" not in request.body
    assert not answer.dropped_history


async def test_an_endpoint_that_refuses_the_length_gets_less_history(server):
    server.script("model", context_characters=16_000)
    chat = ChatRequest()
    for role in ("user", "assistant", "user", "assistant", "user"):
        chat = chat.then(role, LONG)
    assert (await ask(served(server), chat)).dropped_history
    assert last_text(server.requests[-1].body) == LONG


async def test_an_endpoint_too_small_for_the_message_is_not_sent_a_part(server):
    server.script("model", context_characters=5000)
    with pytest.raises(PromptTooLong):
        await ask(served(server), ChatRequest().then("user", LONG))
    assert [last_text(each.body) for each in server.requests] == [LONG]


async def test_a_short_prompt_cannot_be_too_long(server):
    server.script("model", context_characters=1)
    with pytest.raises(RequestRejected):
        await ask(served(server))


@pytest.mark.parametrize(
    ("dialect", "formatter"),
    [("vllm", None), ("llama_cpp", None), ("generic", None), ("transformers", PRESETS["vicuna"])],
)
@pytest.mark.parametrize("token", ["<|im_end|>", "<｜User｜>", "<end_of_turn>", "[/INST]"])
async def test_a_typed_control_token_stays_text(server, dialect, formatter, token):
    typed = f"<div>a[i] {token} b</div>"
    recipe = served(server, dialect=dialect, formatter=formatter)
    await ask(recipe, ChatRequest().then("user", typed), echo=False)
    sent = last_text(server.requests[-1].body)
    assert token not in sent
    assert typed.replace(token, f"{token[0]}\u200b{token[1:]}") in sent
