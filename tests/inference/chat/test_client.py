import asyncio
import random
import subprocess
import sys
from collections import Counter
from contextlib import aclosing

import pytest

from inference.chat.client import stream_reply
from inference.chat.events import Finish, Start, Text, Usage
from inference.chat.recipes import Blend, Member
from inference.errors import ModelFailed, ModelTimedOut
from inference.prompts.formatter import Formatter
from inference.prompts.personas import SAMPLE_REQUEST
from tests.inference.scripted import (
    HELLO,
    PATIENCE,
    ask,
    pieces,
    served,
)
from tests.support import REPOSITORY, async_wait_for


async def test_a_short_prompt_streams_in_one_request(server):
    server.script("model", text=" One two three \n")
    assert await pieces(served(server, dialect="transformers")) == ["One", " two", " three"]
    assert len(server.requests) == 1


async def test_a_reply_has_the_exact_prompt_reasoning_and_counts(server):
    server.script("model", text="Hi there", reasoning="A greeting.")
    answer = await ask(served(server, dialect="transformers"))
    assert answer.model_input == "<user>Hello\n<assistant>"
    assert (answer.text, answer.reasoning) == ("Hi there", "A greeting.")
    assert (answer.usage.input_tokens, answer.usage.output_tokens) == (23, 2)


async def test_markup_in_a_reply_is_kept_whole(server):
    server.script("model", text="<thinking>a < b</thinking> <script>")
    assert "".join(await pieces(served(server))) == "<thinking>a < b</thinking> <script>"


async def test_a_stopping_word_that_the_server_ignores_ends_the_generation(server):
    server.script("model", text="Well met, good sir" + " more" * 10_000, tokens_per_second=100)
    assert "".join(await pieces(served(server, params={"stopping_words": [", go"]}))) == "Well met"
    await async_wait_for(lambda: server.cancelled == 1)


async def test_closing_the_stream_cancels_the_generation(server):
    server.script("model", text="more " * 10_000, tokens_per_second=100)
    async with aclosing(stream_reply(served(server), HELLO, timeout_seconds=600)) as stream:
        assert [await anext(stream), await anext(stream)] == [Start(), Text("more")]
    await async_wait_for(lambda: server.cancelled == 1)


async def test_cancelling_the_task_cancels_every_candidate(server):
    recipe = served(server, "hang", dialect="llama_cpp", params={"best_of": 3})
    task = asyncio.create_task(ask(recipe, timeout_seconds=600))
    await async_wait_for(lambda: server.active == 3)
    task.cancel()
    await async_wait_for(lambda: server.cancelled == 3)


async def test_each_piece_may_be_awaited_from_another_task(server):
    server.script("model", text="a b c", tokens_per_second=100)
    stream = stream_reply(served(server), HELLO, timeout_seconds=PATIENCE)
    received = [await asyncio.ensure_future(anext(stream, None)) for _ in range(7)]
    texts = map(Text, ["a", " b", " c"])
    assert received == [Start(), *texts, Usage(23, 3), Finish("stop"), None]


@pytest.mark.parametrize("name", ["hang", "trickle"])
async def test_a_reply_that_never_ends_times_out(server, name):
    with pytest.raises(ModelTimedOut):
        await ask(served(server, name), timeout_seconds=0.3)


@pytest.mark.parametrize("name", ["error", "garbage", "midstream-error"])
async def test_a_broken_reply_fails(server, name):
    with pytest.raises(ModelFailed):
        await pieces(served(server, name))


async def test_each_request_carries_its_own_parameters(server):
    server.script("model", respond=lambda body: str(body["temperature"]))
    recipes = [served(server, params={"temperature": value}) for value in (0.2, 0.9)]
    answers = await asyncio.gather(*map(ask, recipes))
    assert [answer.text for answer in answers] == ["0.2", "0.9"]


@pytest.mark.parametrize("dialect", ["transformers", "vllm", "llama_cpp"])
async def test_an_engine_is_left_no_default_of_its_own(server, dialect):
    await pieces(served(server, dialect=dialect))
    sent = server.requests[0].body
    assert (sent["top_p"], sent["min_p"], sent["top_k"], sent["temperature"]) == (1, 0, 40, 1)


@pytest.mark.parametrize(("dialect", "priority"), [("transformers", 10), ("vllm", None)])
async def test_background_work_yields_on_our_engine(server, dialect, priority):
    await ask(served(server, dialect=dialect), background=True)
    assert server.requests[0].body.get("priority") == priority


@pytest.mark.parametrize(
    ("api", "formatter", "path"),
    [
        ("chat", Formatter(), "/v1/chat/completions"),
        ("completions", Formatter(), "/v1/completions"),
        ("completions", None, "/v1/completions"),
    ],
)
async def test_an_endpoint_is_asked_on_the_route_it_has(server, api, formatter, path):
    recipe = served(server, "echo", api=api, formatter=formatter, params={"stopping_words": []})
    assert (await ask(recipe)).text == Formatter().render(HELLO)
    assert server.requests[0].path == path


async def test_a_template_that_refuses_system_gets_the_persona_from_the_user(server):
    server.script("model", strict_roles=True)
    await ask(served(server), SAMPLE_REQUEST)
    server.requests.clear()
    await ask(served(server), SAMPLE_REQUEST)
    [request] = server.requests
    assert SAMPLE_REQUEST.persona.memory in request.body["messages"][0]["content"]


async def test_a_blend_draws_a_member_by_weight_for_each_turn(server):
    server.script("a", text="a")
    server.script("b", text="b")
    inner = Blend((Member(served(server, "b"), 1, id=2),))
    blend = Blend((Member(served(server, "a"), 3, id=1), Member(inner, 1)))
    random.seed(0)
    answers = [await ask(blend) for _ in range(200)]
    assert {(each.text, each.member_id) for each in answers} == {("a", 1), ("b", 2)}
    counts = Counter(each.text for each in answers)
    assert 125 < counts["a"] < 175
    assert counts["b"] == 200 - counts["a"]


async def test_replies_share_a_connection(server):
    for _ in range(10):
        await pieces(served(server))
    assert len({request.client_port for request in server.requests}) < 5


def test_short_lived_loops_leak_nothing_and_import_nothing_heavy(server):
    program = f"""
import asyncio, gc, sys, aiohttp
from inference.chat import client, events, recipes
from inference.measuring import profile, stress
from inference.prompts import personas, preview
recipe = recipes.ServedModel(recipes.Server({server.base_url!r}, "m", allow_private=True))
for _ in range(3):
    stream = client.stream_reply(recipe, personas.SAMPLE_REQUEST, timeout_seconds=60)
    asyncio.run(events.collect(stream))
gc.collect()
print(sum(type(each) is aiohttp.ClientSession for each in gc.get_objects()))
print(sorted({{"django", "torch", "transformers"}} & set(sys.modules)))
"""
    command = [sys.executable, "-W", "always::ResourceWarning", "-c", program]
    result = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("0\n[]\n", "")
