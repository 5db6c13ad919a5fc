"""Reasoning never passes for the answer, and a reply without an answer is a failure."""

import asyncio
import threading
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.chat.events import Completion, NoAnswer
from inference.chat.reasoning import ReasoningSplitter
from inference.chat.recipes import Function
from inference.chat.request import ChatRequest
from inference.errors import ModelFailed, ModelTimedOut
from inference.measuring.stress import stress_check
from inference.scoring.judges import ask_judge, read_choice
from tests.inference.chat.test_events import delta
from tests.inference.scripted import ask, pieces, served
from tests.support import async_wait_for, new_secret

CLOSING_ONLY = "Three fives, so.\n</think>\n\nFifteen."
PARTS = ["<think>", "</think>", "\n</think>\n", "<", "</", "think>", "\n", " ", "```", "a", "字"]


def split(chunks, is_cut=False, **options):
    splitter, reply = ReasoningSplitter(**options), Completion()
    for piece in [each for chunk in chunks for each in splitter.feed(chunk)]:
        reply.add(piece)
    for piece in splitter.flush(is_cut=is_cut):
        reply.add(piece)
    return reply.reasoning, reply.text


@given(
    st.lists(st.sampled_from(PARTS), max_size=12).map("".join),
    st.sets(st.integers(0, 60)),
    st.fixed_dictionaries(
        dict.fromkeys(["is_cut", "is_mentioned", "starts_in_reasoning"], st.booleans())
    ),
)
def test_any_chunks_give_the_same_answer_and_reasoning(text, cuts, options):
    edges = sorted(cuts)
    chunks = [text[i:j] for i, j in zip([0, *edges], [*edges, None], strict=True)]
    whole = split([text], **options)
    assert split(chunks, **options) == split(text, **options) == whole
    assert "".join(whole).count("字") == text.count("字")


@pytest.mark.parametrize(
    "text",
    [
        "<think>\nThree fives, so.\n</think>\n\nFifteen.",
        " <think>Three fives, so.</think>Fifteen.",
        CLOSING_ONLY,
    ],
)
async def test_a_leading_block_is_reasoning(server, text):
    server.script("model", text=text)
    function = Function(server.function_url("model"), new_secret(), allow_private=True)
    for recipe in (served(server), served(server, params={"best_of": 2}), function):
        answer = await ask(recipe)
        assert (answer.reasoning.strip(), answer.text) == ("Three fives, so.", "Fifteen.")


@pytest.mark.parametrize(
    "fields",
    [
        {"reasoning_content": "Hm."},
        {"reasoning": "Hm."},
        {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}]},
        {"content": [{"type": "thinking", "thinking": "Hm."}]},
    ],
)
async def test_reasoning_may_come_in_a_field_or_a_part(server, fields):
    server.script("model", raw=[delta(**fields), delta("stop", content="Yes.")])
    answer = await ask(served(server))
    assert (answer.reasoning, answer.text) == ("Hm.", "Yes.")


@pytest.mark.parametrize(
    ("asked", "text"),
    [
        ("Hi", "It writes <think> first and </think> last."),
        ("Hi", "It ends with </think>, and then answers."),
        ("Hi", "Like this:\n```\nHm.\n</think>\nYes.\n```"),
        ("Hi", "Like this:\n<think>\nHm.\n</think>\nYes."),
        ("What is <think>?", "<think> opens a trace, and </think> ends it."),
        ("Put </think> on a line", "Here:\n</think>\nDone."),
    ],
)
async def test_a_tag_that_is_only_mentioned_stays_text(server, asked, text):
    server.script("model", text=text)
    assert (await ask(served(server), ChatRequest().then("user", asked))).text == text


async def test_a_stopping_word_in_the_reasoning_stops_nothing(server):
    server.script("model", text="<think>One. Two.</think>Three. Four.")
    assert (await ask(served(server, params={"stopping_words": ["."]}))).text == "Three"


async def test_the_stress_check_finds_a_template_that_opens_the_block(server):
    server.script("model", text=CLOSING_ONLY)
    found = (await stress_check(served(server), timeout_seconds=60)).as_dict()
    recipe = replace(served(server), starts_in_reasoning=found["starts_in_reasoning"])
    assert await pieces(recipe) == ["Fifteen."]
    server.script("model", text="No need to think.")
    assert await pieces(recipe) == ["No need to think."]


@pytest.mark.parametrize("content", ["", "<think>\nFive, ten, and then"])
async def test_a_model_that_spends_its_tokens_thinking_fails_the_stress_check(server, content):
    server.script("model", raw=[delta("length", content=content)])
    result = await stress_check(served(server), timeout_seconds=60)
    assert result.never_answers
    assert "raise max_output_tokens" in result.errors[0]


async def test_an_empty_reply_is_a_failure(server):
    server.script("model", text=" \n")
    with pytest.raises(NoAnswer, match="empty"):
        await ask(served(server))


@pytest.mark.parametrize("reason", ["content_filter", "insufficient_system_resource"])
async def test_half_a_sentence_that_the_provider_stopped_is_a_failure(server, reason):
    server.script("model", raw=[delta(content="First you"), delta(reason)])
    with pytest.raises(ModelFailed, match=r"filter|resource"):
        await ask(served(server))


@pytest.mark.parametrize(
    "text",
    [
        "<think>\nThe second is vague.\n</think>first",
        "The clearer one:\n\n```\nfirst\n```",
        "Hence\n\\[\n\\boxed{\\text{first}}\n\\]",
        "**Final answer:** $\\boxed{first}$",
    ],
)
async def test_a_judges_verdict_is_read_from_its_answer(server, text):
    server.script("model", text=text)
    assert read_choice(await ask_judge(served(server), "Which?", timeout_seconds=60)) == 1


async def test_a_reply_that_stalls_is_stopped_whatever_keeps_it_alive(server):
    server.script("model", raw=[delta(content="Well")], trickle=True)
    with pytest.raises(ModelTimedOut, match=r"stalled|sent nothing"):
        await ask(served(server), stall_seconds=0.5)


async def test_a_server_that_answers_nothing_is_stopped_early(server):
    with pytest.raises(ModelTimedOut, match="no other question"):
        await ask(served(server, "hang"), stall_seconds=0.1)


async def test_a_model_that_thinks_in_silence_is_waited_for(server):
    was_asked = threading.Event()

    def control(body):
        was_asked.set()
        return "Green."

    server.script("model", until=was_asked, text="At last.")
    asking = asyncio.create_task(ask(served(server), stall_seconds=1))
    await async_wait_for(lambda: server.active, "the request")
    server.script("model", respond=control)
    assert (await asking).text == "At last."
