"""What a request carries to a server, and what its events bring back."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.chat.events import Completion, ToolCall, Usage
from inference.chat.recipes import Function
from inference.chat.request import ChatRequest, Message
from inference.errors import RequestRejected
from inference.prompts.formatter import Formatter
from tests.inference.scripted import ask, served
from tests.scripted_server import event
from tests.support import new_secret

CLOCK = {"type": "function", "function": {"name": "clock", "parameters": {"type": "object"}}}
PARTS = ({"type": "text", "text": "When?"}, {"type": "image_url", "image_url": {"url": "data:,"}})


def delta(finish_reason=None, **fields):
    return event({"choices": [{"delta": fields, "finish_reason": finish_reason}]})


async def test_images_tools_and_a_response_format_reach_the_server(server):
    server.script("model", raw=[delta("stop", content="{}")])
    messages = (
        Message("user", PARTS),
        Message("assistant", tool_calls=(ToolCall("1", "clock", "{}"),)),
        Message("tool", "Noon", tool_call_id="1"),
        Message("tool", "Dusk", tool_call_id="2"),
    )
    await ask(served(server), ChatRequest(messages, (CLOCK,), "auto", {"type": "json_object"}))
    body = server.requests[0].body
    call = {"id": "1", "type": "function", "function": {"name": "clock", "arguments": "{}"}}
    assert body["messages"] == [
        {"role": "user", "content": list(PARTS)},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "content": "Noon", "tool_call_id": "1"},
        {"role": "tool", "content": "Dusk", "tool_call_id": "2"},
    ]
    assert (body["tools"], body["tool_choice"]) == ([CLOCK], "auto")
    assert body["response_format"] == {"type": "json_object"}


@pytest.mark.parametrize(
    "asked", [ChatRequest((Message("user", PARTS),)), ChatRequest((), (CLOCK,))]
)
async def test_what_takes_only_text_refuses_the_rest(server, asked):
    function = Function(server.function_url("model"), new_secret(), allow_private=True)
    for recipe in (served(server, formatter=Formatter()), function):
        with pytest.raises(RequestRejected, match="only text"):
            await ask(recipe, asked)
    assert server.requests == []


@pytest.mark.parametrize("best_of", [1, 2])
async def test_a_tool_call_is_an_answer(server, best_of):
    first = {"index": 0, "id": "1", "function": {"name": "clock", "arguments": "{"}}
    rest = {"index": 0, "function": {"arguments": "}"}}
    raw = [delta(reasoning="Hm", tool_calls=[first]), delta("tool_calls", tool_calls=[rest])]
    server.script("model", raw=raw)
    answer = await ask(served(server, params={"best_of": best_of}))
    assert answer.tool_calls == [ToolCall("1", "clock", "{}")]
    assert (answer.reasoning, answer.finish_reason) == ("Hm", "tool_calls")


@given(st.lists(st.lists(st.text()), max_size=4), st.booleans())
def test_calls_are_whole_however_their_arguments_were_cut(calls, share_an_index):
    completion = Completion()
    for number, pieces in enumerate(calls):
        index = 0 if share_an_index else number
        completion.add(ToolCall(str(number), "clock", index=index))
        for piece in pieces:
            completion.add(ToolCall(arguments=piece, index=index))
    assert [call.arguments for call in completion.tool_calls] == list(map("".join, calls))


@pytest.mark.parametrize(("stops", "reason"), [([], "length"), (["two"], "stop")])
async def test_a_reply_is_cut_only_if_it_had_not_stopped(server, stops, reason):
    server.script("model", raw=[delta("length", content="one two")])
    answer = await ask(served(server, params={"stopping_words": stops}))
    assert answer.finish_reason == reason


@pytest.mark.parametrize(
    ("cost", "total"), [(0.25, 0.5), (0, 0), (-1, None), (1e300, None), ("free", None)]
)
async def test_the_cost_counts_every_candidate(server, cost, total):
    usage = event({"usage": {"prompt_tokens": 5, "completion_tokens": 1, "cost": cost}})
    server.script("model", raw=[delta("stop", content="Hi"), usage])
    assert (await ask(served(server, params={"best_of": 2}))).usage == Usage(5, 2, total)
