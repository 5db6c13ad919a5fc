"""`/v1` as the official Python client sees it. Its own types check the shape of each answer."""

import json

import openai
import pydantic
import pytest
import requests
from langchain_openai import ChatOpenAI
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from arena.core.encryption import Secret
from arena.gateway.serving.schema import MAX_BODY_BYTES, MAX_IMAGES, MAX_MESSAGES
from arena.gateway.state.table import _route
from arena.submissions.models import Submission
from inference.chat.api import quirks_of
from inference.chat.recipes import ServedModel, Server
from tests.arena.gateway.conftest import HELLO, ask, text_of
from tests.scripted_server import event
from tests.support import wait_for

WEATHER = {"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}


def calling(*pieces):
    deltas = [{"choices": [{"delta": {"tool_calls": [piece]}}]} for piece in pieces]
    return [*map(event, deltas), event({"choices": [{"finish_reason": "tool_calls"}]})]


# Both have index 0, as Gemini sends them.
TWO_CALLS = calling(
    {"index": 0, "id": "toolu_1", "function": {"name": "weather", "arguments": '{"city":'}},
    {"index": 0, "function": {"arguments": '"Oslo"}'}},
    {"index": 0, "id": "toolu_2", "function": {"name": "weather", "arguments": '{"city":"Rome"}'}},
)


def picture(url, count=1):
    return [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}] * count}]


def test_a_whole_reply_is_openais(pair, shop):
    raw = shop.chat.completions.with_raw_response.create(model="champion", messages=HELLO)
    answer = ChatCompletion.model_validate_json(raw.text)
    assert (answer.model, answer.choices[0].message.content) == ("kestrel_v1", "Go north now.")
    assert answer.choices[0].finish_reason == "stop"
    assert (answer.usage.completion_tokens, answer.usage.total_tokens) == (3, 31)


def test_a_stream_is_openais(gateway, pair, shop):
    body = {"model": "marlin_v1", "messages": HELLO, "stream": True}
    body["stream_options"] = {"include_usage": True}
    *events, done, _ = gateway.call(shop, "/v1/chat/completions", body).text.split("\n\n")
    chunks = [ChatCompletionChunk.model_validate_json(each[6:]) for each in events]
    assert (text_of(chunks), done) == ("Go south now.", "data: [DONE]")
    assert chunks[0].choices[0].delta.role == "assistant"
    assert chunks[-2].choices[0].finish_reason == "stop"
    assert (chunks[-1].choices, chunks[-1].usage.completion_tokens) == ([], 3)
    assert len({(each.id, each.model) for each in chunks}) == 1


def test_the_models_are_listed(pair, shop):
    assert [each.id for each in shop.models.list()] == [
        "champion",
        "duel",
        "kestrel_v1",
        "marlin_v1",
    ]
    assert shop.models.retrieve("marlin_v1").object == "model"
    with pytest.raises(openai.NotFoundError):
        shop.models.retrieve("gpt-4o")


def test_the_recipe_samples_and_the_callers_limits_hold(gateway, shop):
    params = {"temperature": 0.3, "max_output_tokens": 50}
    gateway.add("wren", "One two END three.", params=params, system_prompt="Be kind.")
    messages = [{"role": "developer", "content": "Be brief."}, *HELLO]
    answer = ask(shop, messages=messages, temperature=2, max_tokens=7, stop="END")
    ask(shop, max_completion_tokens=5000)
    first, second = gateway.asked("wren")
    assert answer.choices[0].message.content == "One two"
    assert (first["temperature"], first["max_tokens"], second["max_tokens"]) == (0.3, 7, 50)
    assert first["messages"][0] == {"role": "system", "content": "Be kind.\n\nBe brief."}


def test_a_callers_stop_may_leave_nothing(gateway, pair, shop):
    choice = ask(shop, stop=["Go"]).choices[0]
    assert (choice.message.content, choice.finish_reason) == ("", "stop")
    assert not gateway.asked("marlin")


def test_callers_limits_do_not_grow_what_the_process_remembers(gateway, pair, shop):
    for limit in range(1, 6):
        ask(shop, max_tokens=limit, stop=f"stop {limit}")
    assert len(quirks_of(_route(pair[0], True, True).recipe.server).unsupported) == 1


def test_a_function_is_cut_to_the_callers_limit(gateway, shop):
    url = Secret.seal(gateway.server.function_url("wren"))
    wren = gateway.add(
        "wren", "word " * 100, submission_type="function", api_key="whsec_" + "A" * 32
    )
    Submission.objects.filter(pk=wren.pk).update(url=url)
    gateway.forget()
    choice = ask(shop, max_tokens=5).choices[0]
    assert (choice.message.content, choice.finish_reason) == ("word word word word", "length")


def test_tool_calls_go_to_a_model_that_has_tools_and_come_back_whole(gateway, pair, shop):
    gateway.add("wren", capabilities=["tools"])
    gateway.server.script("wren", raw=TWO_CALLS)
    options = {"model": "champion", "tools": [WEATHER], "parallel_tool_calls": False}
    whole = shop.chat.completions.create(messages=HELLO, **options)
    with shop.chat.completions.stream(messages=HELLO, **options) as stream:
        streamed = stream.get_final_completion()
    for choice in (whole.choices[0], streamed.choices[0]):
        calls = [(c.id, json.loads(c.function.arguments)) for c in choice.message.tool_calls]
        assert calls == [("toolu_1", {"city": "Oslo"}), ("toolu_2", {"city": "Rome"})]
        assert choice.finish_reason == "tool_calls"
    result = {"role": "tool", "tool_call_id": "toolu_1", "content": "Snow"}
    ask(shop, messages=[*HELLO, whole.choices[0].message, result])
    first, _, last = gateway.asked("wren")
    assert (first["tools"], first["parallel_tool_calls"]) == ([WEATHER], False)
    assert (last["messages"][1]["tool_calls"][0]["id"], last["messages"][2]) == ("toolu_1", result)


def test_a_response_format_is_passed_on(gateway, pair, shop):
    class City(pydantic.BaseModel):
        name: str

    gateway.add("wren", '{"name": "Oslo"}', capabilities=["json"])
    answer = shop.chat.completions.parse(model="champion", messages=HELLO, response_format=City)
    assert answer.choices[0].message.parsed == City(name="Oslo")
    assert gateway.asked("wren")[0]["response_format"]["json_schema"]["name"] == "City"


def test_a_large_image_reaches_only_a_model_that_sees(gateway, pair, shop):
    messages = picture("data:image/png;base64," + "A" * 8 * 2**20)
    with pytest.raises(openai.BadRequestError, match="vision"):
        ask(shop, messages=messages)
    gateway.add("wren", capabilities=["vision"])
    assert ask(shop, messages=messages).model == "wren_v1"
    assert gateway.asked("wren")[0]["messages"] == messages


def test_an_images_link_is_passed_on_unfetched_and_never_to_a_hosted_model(
    gateway, shop, monkeypatch
):
    gateway.add("wren", capabilities=["vision"])
    messages = picture(f"{gateway.server.base_url}/cat.png")
    ask(shop, messages=messages)
    assert [each.body["messages"] for each in gateway.server.requests] == [messages]
    hosted = ServedModel(Server(gateway.server.base_url, "wren", dialect="vllm"))
    monkeypatch.setattr("arena.gateway.state.table.recipe_of", lambda submission: hosted)
    gateway.forget()
    with pytest.raises(openai.BadRequestError, match="only data: URLs"):
        ask(shop, messages=messages)


def test_bad_requests_are_refused_by_name_and_reach_no_model(gateway, pair, shop):
    faults = [
        ({"messages": []}, "messages"),
        ({"messages": HELLO * (MAX_MESSAGES + 1)}, "messages"),
        ({"messages": picture("data:image/png;base64,AA", MAX_IMAGES + 1)}, "messages"),
        ({"messages": picture("ftp://example.com/a")}, "messages[0].content[0].image_url.url"),
        ({"messages": [{"role": "robot", "content": "Hi"}]}, "messages[0].role"),
        ({"messages": [{"role": "user"}]}, "messages[0]"),
        ({"messages": [{"role": "user", "content": [{"type": "text"}]}]}, "messages[0].content[0]"),
        ({"messages": [{"role": "user", "content": "\ud83d"}]}, None),
        ({"tools": [{"type": "custom"}]}, "tools"),
        ({"response_format": {"type": "yaml"}}, "response_format"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"n": 3}, "n"),
        ({"logprobs": True}, "logprobs"),
        ({"user": "a\0"}, "user"),
        ({"metadata": {"may_duel": True}}, "metadata.may_duel"),
    ]
    for change, param in faults:
        body = {"model": "champion", "messages": HELLO} | change
        response = gateway.call(shop, "/v1/chat/completions", body)
        error = response.json()["error"]
        assert (response.status_code, error["param"]) == (400, param)
        assert error["type"] == "invalid_request_error"
    assert not gateway.server.requests


def test_other_refusals_have_openais_shape_too(gateway, pair, shop):
    with pytest.raises(openai.NotFoundError) as unknown:
        ask(shop, "gpt-4o")
    with pytest.raises(openai.AuthenticationError) as wrong:
        ask(shop.with_options(api_key="rsk_wrong"))
    with pytest.raises(openai.NotFoundError, match="The gateway has"):
        shop.embeddings.create(model="champion", input="Hi")
    assert (unknown.value.code, wrong.value.code) == ("model_not_found", "invalid_api_key")
    # Only the length is sent, so the refusal cannot have waited for the body.
    request = requests.Request("POST", f"{gateway.url}/v1/chat/completions").prepare()
    request.headers["Content-Length"] = str(MAX_BODY_BYTES + 1)
    response = requests.Session().send(request, timeout=60)
    assert (response.status_code, "50 MiB" in response.json()["error"]["message"]) == (413, True)


@pytest.mark.parametrize("stream", [False, True])
def test_the_next_best_answers_for_a_champion_that_fails(gateway, pair, shop, stream):
    gateway.server.script("kestrel", busy_times=float("inf"), retry_after="30")
    answer = ask(shop, stream=stream)
    assert (next(answer) if stream else answer).model == "marlin_v1"
    assert len(gateway.asked("kestrel")) == 1


def test_a_model_in_an_outage_is_soon_no_longer_asked(gateway, pair, shop):
    gateway.server.script("kestrel", status=500)
    ask(shop)
    wait_for(Submission.objects.exclude(set_aside_until=None).exists, "it to be set aside")
    gateway.forget()
    before = len(gateway.asked("kestrel"))
    assert (ask(shop).model, len(gateway.asked("kestrel"))) == ("marlin_v1", before)


def test_a_failure_after_the_first_token_is_an_error_event(gateway, pair, shop):
    gateway.server.script("kestrel", fail_after=2, only_for="way", error="Secret recipe.")
    stream = ask(shop, stream=True)
    with pytest.raises(openai.APIError, match=r"^kestrel_v1 failed to reply\.$"):
        text_of(stream)
    assert not gateway.asked("marlin")


def test_a_named_model_has_no_stand_in_and_the_client_retries(gateway, pair, shop):
    gateway.server.script("marlin", busy_times=2, retry_after="3600")
    with pytest.raises(openai.InternalServerError):
        ask(shop, "marlin_v1")
    assert ask(shop.with_options(max_retries=1), "marlin_v1").model == "marlin_v1"


@pytest.mark.parametrize(
    "script",
    [
        {"status": 400, "error": "It was flagged."},
        {"raw": [event({"choices": [{"finish_reason": "content_filter"}]})]},
    ],
)
def test_a_flagged_prompt_is_not_tried_on_the_next_model(gateway, pair, shop, script):
    gateway.server.script("kestrel", only_for="way", **script)
    with pytest.raises(openai.BadRequestError) as refusal:
        ask(shop)
    assert (refusal.value.code, gateway.asked("marlin")) == ("content_filter", [])


def test_a_long_message_goes_whole_to_a_model_with_room(gateway, shop):
    gateway.add("wren", params={"max_input_tokens": 50})
    long = [{"role": "user", "content": "word " * 500}]
    with pytest.raises(openai.BadRequestError) as refusal:
        ask(shop, messages=long)
    gateway.add("heron")
    assert refusal.value.code == "context_length_exceeded"
    assert (ask(shop, messages=long).model, gateway.asked("wren")) == ("heron_v1", [])


@pytest.mark.parametrize(("model", "generations"), [("champion", 1), ("duel", 2)])
def test_a_client_that_leaves_cancels_the_generation(gateway, pair, shop, model, generations):
    for name in ("kestrel", "marlin"):
        gateway.server.script(name, text="word " * 5000, tokens_per_second=20)
    with ask(shop, model, stream=True) as stream:
        next(stream)
    wait_for(lambda: gateway.server.cancelled == generations, "the stream's end", 20)
    connection = gateway.send(shop, model=model, messages=HELLO)
    wait_for(lambda: gateway.server.active == generations, "the generation")
    connection.close()
    wait_for(lambda: gateway.server.cancelled == 2 * generations, "the whole reply's end", 20)


def test_langchain_invokes_streams_and_calls_tools(gateway, pair, shop):
    gateway.add("wren", capabilities=["tools"])
    gateway.server.script("wren", raw=TWO_CALLS)
    chat = ChatOpenAI(model="champion", base_url=f"{gateway.url}/v1", api_key=shop.api_key)
    assert chat.invoke("Which way?").usage_metadata["output_tokens"] == 3
    assert "".join(chunk.content for chunk in chat.stream("Which way?")) == "Go north now."
    first, *rest = chat.bind_tools([WEATHER]).stream("Weather?")
    assert [call["args"]["city"] for call in sum(rest, first).tool_calls] == ["Oslo", "Rome"]
