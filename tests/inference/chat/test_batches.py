"""A process with many streams reads each in batches, and gets the same replies."""

import asyncio
from contextlib import ExitStack, contextmanager
from itertools import groupby

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from inference.chat.client import stream_reply
from inference.chat.events import Reasoning, Text
from inference.errors import ModelError, ModelTimedOut
from inference.http.streams import BUSY_STREAMS, OpenStreams, counted_stream
from tests.inference.chat.test_events import delta
from tests.inference.scripted import HELLO, PATIENCE, ask, pieces, served
from tests.scripted_server import event
from tests.support import async_wait_for

TEXT = " ".join(f"word{number}" for number in range(60))


@contextmanager
def busy():
    with ExitStack() as stack:
        for _ in range(BUSY_STREAMS):
            stack.enter_context(counted_stream())
        yield


@pytest.fixture
def batches(monkeypatch):
    waits, next_batch = [], OpenStreams.next_batch

    def recorded(streams):
        waits.append(next_batch(streams))
        return waits[-1]

    monkeypatch.setattr(OpenStreams, "next_batch", recorded)
    return waits


async def test_tokens_come_one_by_one_until_the_process_is_busy(server):
    recipe = served(server)
    server.script("model", text=TEXT, tokens_per_second=500)
    assert len(await pieces(recipe)) == 60
    with busy():
        batched = await pieces(recipe)
    assert "".join(batched) == TEXT
    assert len(batched) < 60
    assert len(await pieces(recipe)) == 60


async def test_many_streams_at_once_each_get_their_own_reply(server, batches):
    recipe = served(server)
    server.script(
        "model", respond=lambda body: body["messages"][-1]["content"], tokens_per_second=20
    )
    texts = [f"{number} " * 30 + "end" for number in range(2 * BUSY_STREAMS)]
    replies = await asyncio.gather(*(ask(recipe, HELLO.then("user", text)) for text in texts))
    assert [reply.text.removeprefix("Hello").strip() for reply in replies] == texts
    assert batches


async def test_the_first_token_waits_for_no_batch(server, batches):
    recipe = served(server)
    server.script("model", raw=[delta(role="assistant"), delta(content="Well")], trickle=True)
    with busy():
        events = stream_reply(recipe, HELLO, timeout_seconds=PATIENCE)
        assert [await anext(events), await anext(events)][-1] == Text("Well")
        await events.aclose()
    assert not batches


async def test_keep_alives_hide_no_stall(server):
    recipe = served(server)
    server.script("model", raw=[delta(content="Well")], trickle=True)
    with busy(), pytest.raises(ModelTimedOut, match=r"stalled|sent nothing"):
        await ask(recipe, stall_seconds=0.5)


async def test_a_server_that_hangs_up_after_its_last_event_loses_nothing(server):
    server.script("model", text=TEXT, tokens_per_second=500, hangs_up=True)
    with busy():
        reply = await ask(served(server))
    assert (reply.text, reply.usage.output_tokens) == (TEXT, 60)


async def test_a_server_that_hangs_up_in_mid_reply_fails_it(server):
    server.script("model", raw=[delta(content="Well"), delta(content=", no")], hangs_up=True)
    with busy(), pytest.raises(ModelError, match="connection to the server broke"):
        await ask(served(server))


async def test_a_stream_that_is_cancelled_leaves_its_group_running(server, batches):
    recipe = served(server)
    server.script("model", text=TEXT, tokens_per_second=100)
    with busy(), counted_stream() as streams:
        streams.next_batch().cancel()
        await asyncio.wait_for(streams.next_batch(), PATIENCE)
        leaving, staying = (asyncio.create_task(ask(recipe)) for _ in range(2))
        await async_wait_for(lambda: len(batches) > 4, "batches")
        leaving.cancel()
        assert (await staying).text == TEXT


async def outcome(recipe):
    """All events in their order, with runs of text joined, and then the failure if any."""
    events = []
    try:
        async for each in stream_reply(recipe, HELLO, timeout_seconds=PATIENCE):
            events.append(each)
    except ModelError as error:
        events.append(repr(error))
    return [
        (kind, "".join(each.text for each in run) if kind in (Text, Reasoning) else list(run))
        for kind, run in groupby(events, type)
    ]


CHUNKS = [
    delta(content="a "),
    delta(content="b"),
    delta(content=" STOP"),
    delta(content="\n</think>\n"),
    delta(reasoning_content="hm"),
    delta(content="c", reasoning_content="so"),
    delta(tool_calls=[{"id": "1", "function": {"name": "look", "arguments": "{}"}}]),
    event({"choices": [{"delta": {"content": "d"}, "finish_reason": "length"}]}),
    event({"choices": [{"index": 1, "delta": {"content": "another's"}}]}),
    event({"choices": [], "usage": {"prompt_tokens": 3, "completion_tokens": 4}}),
    event({"error": {"message": "Out of memory."}}),
    b": keep-alive\n\n",
]


@settings(max_examples=60)
@given(st.lists(st.sampled_from(CHUNKS), min_size=3, max_size=10), st.booleans())
@example([CHUNKS[0], CHUNKS[1], CHUNKS[2], CHUNKS[3], CHUNKS[1]], False)
async def test_batches_change_nothing_but_the_size_of_pieces(models, chunks, hangs_up):
    recipe = served(models, params={"stopping_words": ["STOP"]})
    models.script("model", raw=[*chunks, b"data: [DONE]\n\n"], hangs_up=hangs_up)
    one_by_one = await outcome(recipe)
    with busy():
        assert await outcome(recipe) == one_by_one
