import json
from contextlib import aclosing
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.chat.api import target_of
from inference.chat.client import stream_reply
from inference.chat.events import Text
from inference.chat.params import GenerationParams
from inference.chat.recipes import Function, Server
from inference.errors import InvalidFields, ModelFailed, OverBudget
from inference.prompts.formatter import PRESETS
from inference.prompts.personas import SAMPLE_REQUEST
from inference.providers.pricing import Price
from tests.inference.scripted import HELLO, PATIENCE, ask, served
from tests.support import new_secret

DOLLAR_A_TOKEN = Price(input=1e6, output=1e6)
THINKING = {"reasoning_effort": "low", "repetition_penalty": 1.2}
THINKING["extra_body"] = {"chat_template_kwargs": {"enable_thinking": False}}


class Account:
    def __init__(self, *, is_spent=False):
        self.is_spent, self.charges = is_spent, []

    async def require_budget(self):
        if self.is_spent:
            raise OverBudget

    async def charge(self, cost_usd):
        self.charges.append(cost_usd)


@pytest.mark.parametrize(
    ("base_url", "route"),
    [
        ("/v1beta/openai/", "/v1beta/openai/chat/completions"),
        ("/v1/openai", "/v1/openai/chat/completions"),
        ("/api/paas/v4", "/api/paas/v4/chat/completions"),
        ("", "/chat/completions"),
        ("/d/x/?api-version=1&b=/", "/d/x/chat/completions?api-version=1&b=/"),
    ],
)
def test_a_base_url_is_used_as_typed(base_url, route):
    server = Server(f"https://models.test{base_url}", "model")
    assert target_of(server, "/v1/chat/completions").url == f"https://models.test{route}"


@given(
    st.lists(st.from_regex(r"[A-Z][A-Za-z0-9_+-]{5,30}", fullmatch=True), min_size=3, max_size=3)
)
def test_no_key_header_or_query_survives_in_an_error(secrets):
    key, token, query = secrets
    url = f"https://models.test/v1?key={query.replace('+', '%2B')}"
    server = Server(url, "model", key, headers=(("X-Auth", f"Token {token}"),))
    said = target_of(server, "/v1/models").redact(f"bad {key}, '{token}' or {query}.")
    assert not any(secret in said for secret in secrets)


async def test_a_header_replaces_the_one_that_the_key_makes(server):
    await ask(served(server, api_key="key", headers=(("authorization", "Basic abc"),)))
    assert server.requests[0].headers["Authorization"] == "Basic abc"


async def test_a_neutral_value_is_sent_if_it_was_set(server):
    await ask(served(server, params={"top_p": 1}))
    assert server.requests[0].body["top_p"] == 1


async def test_a_refused_reasoning_effort_fails_rather_than_change_the_recipe(server):
    server.script("model", rejects=["reasoning_effort"])
    with pytest.raises(ModelFailed, match="reasoning_effort"):
        await ask(served(server, params={"reasoning_effort": "high"}))


@pytest.mark.parametrize("dialect", ["transformers", "vllm", "llama_cpp"])
async def test_an_engine_gets_effort_penalty_and_template_variables(server, dialect):
    await ask(served(server, params=THINKING, dialect=dialect))
    reply, echo = (each.body for each in server.requests[:2])
    variables = {"enable_thinking": False, "reasoning_effort": "low"}
    assert reply["chat_template_kwargs"] == echo["chat_template_kwargs"] == variables
    assert reply["repeat_penalty" if dialect == "llama_cpp" else "repetition_penalty"] == 1.2


async def test_an_endpoint_gets_them_as_they_were_written(server):
    await ask(served(server, params=THINKING))
    body = server.requests[0].body
    assert (body["reasoning_effort"], body["repetition_penalty"]) == ("low", 1.2)
    assert body["chat_template_kwargs"] == {"enable_thinking": False}


@pytest.mark.parametrize(
    "extra",
    [
        *({name: 1} for name in ("model", "Model", "models", "messages", "prompt", "stream")),
        *({name: 1} for name in ("max_tokens", "n", "top_k", "chat_template_kwargs")),
        {"chat_template_kwargs": {"messages": []}},
        {"a": float("nan")},
        {"a": ["\0"]},
        {"a": "x" * 20_000},
        json.loads('{"a":' * 30 + "1" + "}" * 30),
    ],
    ids=lambda extra: ascii(extra)[:30],
)
def test_an_extra_body_that_would_take_over_or_cannot_be_stored_is_refused(extra):
    with pytest.raises(InvalidFields, match=r"^extra_body"):
        GenerationParams.parse({"extra_body": extra}, has_formatter=False)


async def test_a_system_prompt_goes_before_the_persona(server):
    await ask(replace(served(server), system_prompt="Be brief."), SAMPLE_REQUEST)
    first = server.requests[0].body["messages"][0]
    assert first == {"role": "system", "content": f"Be brief.\n\n{SAMPLE_REQUEST.system_text}"}


@pytest.mark.parametrize("chat", [HELLO, SAMPLE_REQUEST], ids=["plain", "persona"])
async def test_a_formatter_and_a_function_get_the_system_prompt_as_memory(server, chat):
    formatted = served(server, formatter=PRESETS["vicuna"], api="completions")
    function = Function(server.function_url("model"), new_secret(), allow_private=True)
    for recipe in (formatted, function):
        await ask(replace(recipe, system_prompt="Be brief."), chat)
    assert server.requests[0].body["prompt"].startswith("Be brief.")
    assert server.requests[1].body["memory"].startswith("Be brief.")


async def test_a_reply_that_is_stopped_is_charged_for_what_it_wrote(server):
    server.script("model", text="word " * 100, tokens_per_second=20)
    account = Account()
    model = served(server, price=DOLLAR_A_TOKEN, account=account)
    async with aclosing(stream_reply(model, HELLO, timeout_seconds=PATIENCE)) as events:
        async for event in events:
            if isinstance(event, Text):
                break
    assert account.charges == [9 + 1]


async def test_a_reply_that_only_reasons_is_charged(server):
    server.script("model", text="", reasoning="Hm, let me see")
    account = Account()
    with pytest.raises(ModelFailed):
        await ask(served(server, price=Price(input=0, output=1e6), account=account))
    assert account.charges == [4]


async def test_a_refused_request_costs_nothing(server):
    account = Account()
    with pytest.raises(ModelFailed):
        await ask(served(server, "error", price=DOLLAR_A_TOKEN, account=account))
    assert account.charges == []


async def test_a_spent_budget_stops_a_request_before_it_is_sent(server):
    with pytest.raises(OverBudget):
        await ask(served(server, account=Account(is_spent=True)))
    assert not server.requests
