from dataclasses import replace
from urllib.parse import urlsplit

import pytest

from inference.chat.generation import generate_candidates
from inference.chat.params import GenerationParams
from inference.chat.recipes import ServedModel, Server
from inference.chat.request import ChatRequest
from inference.chat.transport import Budget
from inference.errors import InputFlagged, ModelError, ModelFailed, PromptTooLong
from inference.providers.catalog import OfferedModel, list_models
from inference.providers.presets import PRESETS, preset_at
from inference.providers.pricing import Price
from tests.inference.chat.test_events import delta
from tests.inference.scripted import HELLO, PATIENCE, ask, served
from tests.scripted_providers import FLAGGED, KEY, REPLY, SERVERS, DatedAzure, scripted_provider
from tests.scripted_server import event


def only(*presets):
    return pytest.mark.parametrize("provider", presets, indirect=True)


@pytest.fixture(params=PRESETS)
def provider(request):
    with scripted_provider(request.param) as server:
        server.preset = request.param
        yield server


def model_of(provider, params=None, **fields):
    server = Server(provider.base_url, provider.models[-1], KEY, allow_private=True)
    parsed = GenerationParams.parse(params, has_formatter=False)
    return ServedModel(replace(server, **{"preset": provider.preset} | fields), parsed)


async def refusal_of(model):
    with pytest.raises(ModelError) as caught:
        await ask(model)
    return str(caught.value)


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_has_its_providers_path_and_is_known_by_its_address(name):
    url = PRESETS[name].base_url or PRESETS[name].hint
    assert urlsplit(url).path == SERVERS[name].path.rstrip("/")
    assert preset_at(url) == name


async def test_it_answers_the_first_request_with_its_tokens(provider):
    answer = await ask(model_of(provider))
    assert (answer.text, answer.usage.input_tokens, answer.usage.output_tokens) == (
        REPLY,
        1000,
        500,
    )
    assert len(provider.bodies) == 1


async def test_a_cost_that_it_reports_wins_over_the_price(provider):
    answer = await ask(model_of(provider, price=Price(input=2, output=8)))
    assert answer.usage.cost_usd == (0.125 if provider.preset == "openrouter" else 0.006)


async def test_it_lists_all_of_its_chat_models_and_no_others(provider):
    models = await list_models(model_of(provider).server, timeout_seconds=PATIENCE)
    assert [each.id for each in models] == list(
        () if provider.preset == "azure" else provider.models
    )


async def test_it_takes_a_recipe_made_for_an_engine(provider):
    params = {"temperature": 0.7, "top_p": 1, "top_k": 40, "min_p": 0.1, "seed": 1, "best_of": 2}
    params |= {"stopping_words": ["\n"], "max_output_tokens": 64, "repetition_penalty": 1.1}
    model = model_of(provider, params)
    generations = await generate_candidates(model, HELLO, Budget(PATIENCE), None)
    assert [each.candidates[0].text for each in generations] == [REPLY, REPLY]


async def test_a_wrong_model_fails_with_its_reason(provider):
    reason = provider.wrong_model[1].format(model="nonesuch")
    assert (await refusal_of(model_of(provider, model="nonesuch"))).endswith(f": {reason}")


async def test_a_wrong_url_fails_without_showing_it(provider):
    said = await refusal_of(model_of(provider, base_url=provider.base_url + "/t0ken"))
    assert said == "The server answered 404: Invalid URL."


@only(*(name for name in PRESETS if name != "ollama"))
async def test_a_wrong_key_fails_with_its_reason_and_no_part_of_the_key(provider):
    said = await refusal_of(model_of(provider, api_key="sk-wrong-fedcba9876543210"))
    assert provider.wrong_key[1].partition("{")[0] in said
    assert not any(part in said for part in ("sk-wrong", "3210"))


@only(*(name for name in PRESETS if name != "ollama"))
async def test_an_empty_account_fails_with_its_reason(provider):
    provider.has_credit = False
    assert provider.no_credit[1] in await refusal_of(model_of(provider))


@only("openai", "gemini", "azure", "groq", "mistral")
async def test_a_wrong_extra_body_fails_by_name_and_is_not_dropped(provider):
    assert "nonesuch" in await refusal_of(model_of(provider, {"extra_body": {"nonesuch": 1}}))
    assert len(provider.bodies) == 1


@only("openrouter", "azure")
async def test_flagged_input_fails_with_its_own_reason(provider):
    with pytest.raises(InputFlagged, match=r"flagged for violence|content management") as caught:
        await ask(model_of(provider), ChatRequest().then("user", FLAGGED))
    assert FLAGGED not in str(caught.value)


@only("anthropic")
async def test_top_p_goes_without_a_temperature(provider):
    await ask(model_of(provider, {"top_p": 0.9}))
    assert provider.bodies[0].keys() == {"model", "messages", "stream", "stream_options", "top_p"}


@only("mistral")
async def test_a_seed_goes_under_mistrals_name_for_it(provider):
    await ask(model_of(provider, {"seed": 7}))
    assert provider.bodies[0]["random_seed"] == 7


@only("openrouter")
async def test_a_list_gives_prices_and_capabilities_where_it_has_them(provider):
    scout, auto, _ = await list_models(model_of(provider).server, timeout_seconds=PATIENCE)
    price = Price(input=0.1, output=0.3)
    assert scout == OfferedModel(provider.models[0], price, ("tools", "vision", "json"))
    assert auto.price is None


@pytest.mark.parametrize("key", [{"api_key": KEY}, {"headers": (("api-key", KEY),)}])
async def test_azures_dated_address_works_as_typed(key):
    with DatedAzure() as azure:
        server = Server(azure.base_url, "our-deployment", allow_private=True, **key)
        assert (await ask(ServedModel(server))).text == REPLY


@only(*(name for name in PRESETS if name != "ollama"))
async def test_a_chat_that_is_too_long_loses_its_history(provider):
    chat = ChatRequest().then("user", "word " * 9000).then("assistant", "Yes.").then("user", "So?")
    answer = await ask(model_of(provider), chat)
    assert (answer.text, answer.dropped_history) == (REPLY, True)


@pytest.mark.parametrize(
    "refusal",
    [
        (413, "Request too large for model on tokens per minute (TPM): Limit 6000."),
        (413, ""),
        (429, "Request too large for gpt-4o on tokens per min (TPM): Limit 30000."),
        (400, "This model's maximum prompt length is 131072."),
        (400, "Range of input length should be [1, 30720]"),
    ],
)
@only("openai")
async def test_a_message_that_is_too_long_is_not_the_models_failure(provider, refusal):
    provider.too_long = refusal
    with pytest.raises(PromptTooLong):
        await ask(model_of(provider), ChatRequest().then("user", "word " * 9000))


@only("gemini")
async def test_geminis_thoughts_are_reasoning(provider):
    answer = await ask(model_of(provider))
    assert (answer.reasoning, answer.text) == ("Hm.", REPLY)


@pytest.mark.parametrize(
    "ending",
    [
        *map(delta, ("BLOCKLIST", "SPII", "refusal", "function_call_filter: MALFORMED")),
        event({"choices": [{"delta": {}, "finish_reason": "stop"}], "x_groq": {"error": "over"}}),
    ],
)
async def test_half_a_reply_that_a_provider_broke_off_is_a_failure(server, ending):
    server.script("model", raw=[delta(content="Well"), ending])
    with pytest.raises(ModelFailed):
        await ask(served(server))


@only("openai")
async def test_a_refusal_does_not_quote_a_secret_of_the_extra_body(provider):
    provider.wrong_field = 400, "{field} is invalid: hunter2, postgres-pass-0123, strict"
    extra = {"source": [{"key": "hunter2", "dsn": "postgres-pass-0123", "mode": "strict"}]}
    said = await refusal_of(model_of(provider, {"extra_body": extra}))
    assert said.endswith("source is invalid: [hidden], [hidden], strict")


@pytest.mark.parametrize(("text", "is_cut"), [("So?", False), ("word " * 99, True)])
async def test_a_reply_says_whether_the_newest_message_was_cut(server, text, is_cut):
    chat = ChatRequest().then("user", "word " * 99).then("assistant", "Yes.").then("user", text)
    model = served(server, params={"max_input_tokens": 40})
    answer = await ask(model, replace(chat, may_cut_newest=True))
    assert (answer.dropped_history, answer.cut_message) == (True, is_cut)
