import asyncio
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.chat.events import ToolCall
from inference.chat.request import ChatRequest, Message
from inference.errors import PromptTooLong
from inference.prompts.fitting import estimate_tokens, truncate
from inference.prompts.formatter import Formatter
from inference.prompts.personas import Persona
from tests.inference.scripted import ask, served

BARE = Formatter(
    memory_template="{memory}|",
    prompt_template="",
    bot_template="B:{message};",
    user_template="U:{message};",
    response_template="B:",
)
LONG = Persona("Kind").request(
    *(Message("assistant" if n % 2 else "user", f"message number {n:03}") for n in range(101))
)


def shorten(texts, limit, by_message, may_cut_newest=True):
    async def count(candidate):
        return len(BARE.render(candidate))

    chat = Persona("persona").request(*(Message("user", text) for text in texts))
    chat = replace(chat, may_cut_newest=may_cut_newest)
    return asyncio.run(truncate(chat, count, limit=limit, by_message=by_message))


def test_the_oldest_message_loses_its_beginning():
    assert BARE.render(shorten(["abcdef", "ghi"], 21, False)) == "persona|U:ef;U:ghi;B:"


def test_by_message_drops_it_whole():
    assert BARE.render(shorten(["abcdef", "ghi"], 21, True)) == "persona|U:ghi;B:"


@pytest.mark.parametrize("by_message", [False, True])
def test_the_newest_message_is_never_cut(by_message):
    with pytest.raises(PromptTooLong):
        shorten(["abc", "0123456789"], 16, by_message, may_cut_newest=False)


def test_where_that_is_allowed_the_newest_message_keeps_its_end():
    assert BARE.render(shorten(["abc", "0123456789"], 16, True)) == "persona|U:789;B:"


def test_a_persona_that_fills_the_prompt_says_what_to_raise():
    with pytest.raises(PromptTooLong, match="max_input_tokens"):
        shorten(["abc"], 10, False)


@given(st.lists(st.text(min_size=1), min_size=1), st.integers(14, 80), st.booleans())
def test_what_is_kept_fits_and_is_the_end_of_the_history(texts, limit, by_message):
    kept = shorten(texts, limit, by_message)
    first, *rest = [message.text for message in kept.history]
    size = len(BARE.render(kept))
    assert size <= limit
    assert rest == texts[len(texts) - len(rest) :]
    assert texts[-len(rest) - 1].endswith(first)
    if not by_message and [first, *rest] != texts:
        assert size > limit - len("U:x;")


async def test_a_tools_result_is_dropped_with_its_call():
    async def count(candidate):
        return len(candidate.messages)

    call = Message("assistant", tool_calls=(ToolCall("1", "clock", "{}"),))
    request = ChatRequest((call, Message("tool", "Noon", tool_call_id="1"), Message("user", "So?")))
    kept = await truncate(request, count, limit=2, by_message=False)
    assert kept.messages == (Message("user", "So?"),)


def test_other_scripts_are_estimated_dearer_than_english():
    assert (estimate_tokens("abcdefgh"), estimate_tokens("日本語です")) == (2, 8)


@pytest.mark.parametrize("dialect", ["transformers", "vllm", "llama_cpp"])
async def test_a_formatted_prompt_is_cut_by_the_servers_count(server, dialect):
    recipe = served(server, formatter=BARE, dialect=dialect, params={"max_input_tokens": 35})
    answer = await ask(recipe, LONG)
    assert answer.model_input == "Kind|B: 099;U:message number 100;B:"
    assert server.requests[-1].body["prompt"] == answer.model_input


@pytest.mark.parametrize("dialect", ["transformers", "vllm", "llama_cpp"])
async def test_a_chat_template_loses_whole_messages_and_keeps_the_persona(server, dialect):
    answer = await ask(served(server, dialect=dialect, params={"max_input_tokens": 90}), LONG)
    assert answer.model_input == (
        "<system>Kind\n<assistant>message number 099\n<user>message number 100\n<assistant>"
    )


async def test_a_strict_template_still_accepts_a_cut_history(server):
    server.script("model", strict_roles=True)
    answer = await ask(served(server, dialect="vllm", params={"max_input_tokens": 90}), LONG)
    assert answer.model_input.startswith("<user>Kind\n<assistant>message number 099")


async def test_a_foreign_endpoint_is_never_asked_to_count(server):
    answer = await ask(served(server, params={"max_input_tokens": 30}), LONG)
    assert [request.path for request in server.requests] == ["/v1/chat/completions"]
    assert answer.model_input == (
        "system: Kind\nassistant: message number 099\nuser: message number 100"
    )
