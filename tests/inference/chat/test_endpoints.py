import json
import traceback
from dataclasses import replace

import pytest

from inference.chat.recipes import ServedModel
from inference.errors import ModelBusy, ModelFailed
from tests.inference.scripted import address, ask, pieces, served
from tests.scripted_server import ScriptedServer, event

DONE = b"data: [DONE]\n\n"
KEY = "sk-0123456789abcdef"


def chunk(content, **choice):
    return event({"choices": [{"delta": {"content": content}, **choice}]})


async def test_a_rate_limit_is_waited_out(server):
    server.script("model", text="Hi", busy_times=2, retry_after="0.01")
    assert await pieces(served(server)) == ["Hi"]


@pytest.mark.parametrize("header", ["3600", "Fri, 01 Jan 2100 00:00:00 GMT"])
async def test_a_wait_beyond_the_deadline_is_busy_at_once(server, header):
    server.script("model", busy_times=1, retry_after=header)
    with pytest.raises(ModelBusy) as caught:
        await ask(served(server))
    assert caught.value.retry_after_seconds >= 3600
    assert len(server.requests) == 1


async def test_a_server_that_is_always_busy_is_not_hammered(server):
    server.script("model", busy_times=100)
    with pytest.raises(ModelBusy):
        await ask(served(server))
    assert len(server.requests) == 4


async def test_rejected_parameters_are_dropped_and_remembered(server):
    server.script("model", rejects=["top_k", "stream_options", "max_tokens"])
    recipe = served(server, params={"top_p": 0.5, "max_output_tokens": 256})
    await ask(recipe)
    server.requests.clear()
    await ask(recipe)
    [request] = server.requests
    assert (request.body["top_p"], request.body["max_completion_tokens"]) == (0.5, 256)


async def test_a_provider_that_refuses_to_stream_still_answers(server):
    server.script("model", text="One two", rejects=["stream"])
    assert await pieces(served(server)) == ["One two"]


async def test_a_value_out_of_range_is_reported_and_not_dropped(server):
    server.script("model", status=400, error="Invalid 'temperature': decimal above maximum value.")
    with pytest.raises(ModelFailed, match="temperature"):
        await ask(served(server, params={"temperature": 5}))
    assert len(server.requests) == 1


async def test_only_four_stopping_words_are_sent_but_all_apply(server):
    server.script("model", text="one five six")
    recipe = served(server, params={"stopping_words": ["A", "B", "C", "D", "five"]})
    assert await pieces(recipe) == ["one"]
    assert server.requests[0].body["stop"] == ["A", "B", "C", "D"]


@pytest.mark.parametrize(
    "raw",
    [
        [b": ping\n\n", event({"choices": []}), chunk(None), b"data:\n\n", chunk("é日😀"), DONE],
        [chunk("é日😀").replace(b"\n", b"\r\n"), b"data:[DONE]"],
        [b"\xef\xbb\xbf" + chunk("é日😀", finish_reason="stop")],
        [b"event: message\nid: 1\n" + chunk([{"type": "text", "text": "é日😀"}]), DONE],
        [b'data: {"choices":\ndata: [{"text": "\\u00e9\\u65e5\\ud83d\\ude00"}]}\n\n', DONE],
        [bytes([byte]) for byte in 'data: {"choices":[{"text":"é日😀"}]}\n\n'.encode() + DONE],
    ],
    ids=["filler", "crlf", "bom-no-done", "parts", "two-lines", "byte-by-byte"],
)
async def test_streams_as_providers_really_send_them(server, raw):
    server.script("model", raw=raw)
    assert await pieces(served(server)) == ["é日😀"]


async def test_a_stream_left_open_after_done_is_complete(server):
    server.script("model", raw=[chunk("Hi"), DONE], trickle=True)
    assert await pieces(served(server)) == ["Hi"]


async def test_a_whole_answer_to_a_streaming_request_is_read(server):
    whole = {"choices": [{"message": {"content": "Hi", "reasoning": "Hm"}}]}
    server.script("model", raw=[json.dumps(whole).encode()], content_type="application/json")
    answer = await ask(served(server))
    assert (answer.text, answer.reasoning, answer.usage.output_tokens) == ("Hi", "Hm", None)


async def test_text_that_cannot_be_stored_is_replaced(server):
    server.script("model", text="a\0b\ud800")
    assert await pieces(served(server)) == ["a\ufffdb\ufffd"]


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        ([chunk("Half")], "cut off"),
        ([chunk("Half", finish_reason="error"), DONE], "gave up"),
        ([chunk("Half"), event({"error": {"message": "Out of memory"}})], "Out of memory"),
        ([b"<html>Welcome</html>"], "not a completion"),
        ([DONE], "not a completion"),
        ([event([1])], "not a completion"),
        ([chunk(7)], "not a completion"),
        ([chunk("Hi", index=5), DONE], "not a completion"),
        ([b"data: " + b"[" * 100_000 + b"\n\n"], "not JSON"),
        ([b"x" * 2**21], "line of over"),
        ([b":" + b"x" * 2**19 + b"\n"] * 10, "more than"),
        ([chunk("x" * 100_000)], "max_output_tokens"),
        ([event({"choices": [{"delta": {"reasoning": "Hm"}}]}), DONE], "only reasoned"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_bad_stream_names_its_fault(server, raw, cause):
    server.script("model", raw=raw)
    with pytest.raises(ModelFailed, match=cause):
        await pieces(served(server, params={"max_output_tokens": 256}))


async def test_a_redirect_is_not_followed(server):
    server.script("model", status=307, headers={"Location": server.function_url("echo")})
    with pytest.raises(ModelFailed, match="redirect"):
        await ask(served(server))
    assert len(server.requests) == 1


@pytest.mark.parametrize("behaviour", [{"status": 400}, {"status": 401}, {"fail_after": 1}])
async def test_an_error_hides_the_key_and_the_address(server, behaviour):
    error = f"Bad key {KEY} (sk-01****cdef) at {server.base_url} on 127.0.0.1"
    server.script("model", error=error, **behaviour)
    with pytest.raises(ModelFailed) as caught:
        await ask(served(server, api_key=KEY))
    assert server.requests[0].headers["Authorization"] == f"Bearer {KEY}"
    assert not any(secret in str(caught.value) for secret in ("cdef", "127.0.0.1"))


async def test_an_unreachable_server_leaves_no_address_in_a_traceback():
    with ScriptedServer() as stopped:
        recipe = served(stopped)
    with pytest.raises(ModelFailed, match="could not be reached") as caught:
        await ask(recipe)
    assert "127.0.0.1" not in "".join(traceback.format_exception(caught.value))


async def test_a_key_cannot_add_a_header(server):
    with pytest.raises(ModelFailed, match="malformed"):
        await ask(served(server, api_key="key\r\nX-Extra: 1"))
    assert not server.requests


async def test_a_trailing_slash_in_the_base_url_is_harmless(server):
    await ask(ServedModel(replace(address(server), base_url=server.base_url + "/")))
    assert server.requests[0].path == "/v1/chat/completions"


def test_a_recipe_prints_without_its_key_or_address(server):
    assert not any(part in repr(served(server, api_key=KEY)) for part in (KEY, "127.0.0.1"))


async def test_what_one_recipe_was_refused_is_still_sent_for_another(server):
    server.script("model", rejects=["temperature"])
    await ask(served(server, params={"temperature": 0.5, "top_p": 0.5}))
    server.script("model")
    await ask(served(server, params={"temperature": 0.2}))
    assert server.requests[-1].body["temperature"] == 0.2


async def test_two_parameters_that_clash_are_reported_and_not_dropped(server):
    server.script("model", status=400, error="`temperature` and `top_p` cannot both be specified.")
    with pytest.raises(ModelFailed, match="cannot both"):
        await ask(served(server, params={"top_p": 0.5}))
    assert len(server.requests) == 1
