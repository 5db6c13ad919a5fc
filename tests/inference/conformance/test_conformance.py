"""What every engine must do, seen through the client that the arena uses."""

import asyncio
import time
from contextlib import aclosing
from dataclasses import replace
from urllib.parse import urljoin

import pytest
import requests

from inference.chat.api import call
from inference.chat.client import stream_reply
from inference.chat.events import Reasoning, Text
from inference.chat.generation import generate_candidates
from inference.chat.params import GenerationParams
from inference.chat.recipes import ServedModel
from inference.chat.request import ChatRequest, Message
from inference.chat.transport import Budget
from inference.errors import ModelFailed, PermanentError
from inference.prompts.fitting import tokenize
from inference.prompts.formatter import Formatter
from inference.prompts.personas import Persona
from tests.inference import lora
from tests.inference.artifacts.models import adapter_files, write_folder
from tests.inference.deployers.serving import API_KEY
from tests.inference.scripted import ask

pytestmark = [pytest.mark.real_model, pytest.mark.timeout(1500)]

SECONDS = 500
BARE = Formatter(
    memory_template="", prompt_template="", user_template="{message}", response_template=""
)
# Texts with one likely continuation, so that rounding and quantization cannot change it.
DAYS = "Monday, Tuesday, Wednesday, " * 3 + "Monday,"
COUNTING = ", ".join(map(str, range(1, 16))) + ","
OPEN_ENDED = "The strangest thing about the"
HOT = {"temperature": 2.0, "top_k": 0, "max_output_tokens": 8}


def model(server, formatter=BARE, **params):
    defaults = {"temperature": 0.0, "max_output_tokens": 12}
    return ServedModel(server, GenerationParams(**defaults | params), formatter)


def saying(text):
    return ChatRequest().then("user", text)


async def complete(server, text, **params):
    answer = await ask(model(server, **params), saying(text), timeout_seconds=SECONDS)
    return answer.text


async def pieces_of(served, text):
    events = stream_reply(served, saying(text), timeout_seconds=SECONDS)
    return [event.text async for event in events if isinstance(event, Text)]


async def test_a_chat_reply_streams_and_ends_by_itself(server):
    served = model(server, None, max_output_tokens=60)
    question = "What is the capital of France? Answer in one sentence."
    pieces = await pieces_of(served, question)
    whole = await ask(served, saying(question), timeout_seconds=SECONDS)
    assert len(pieces) > 1
    assert "".join(pieces) == whole.text == "The capital of France is Paris."
    assert whole.usage.output_tokens < 60
    assert whole.model_input.endswith(f"{question}<|im_end|>\n<|im_start|>assistant\n")


async def test_a_reply_ends_at_max_output_tokens(server):
    answer = await ask(model(server, max_output_tokens=3), saying(DAYS), timeout_seconds=SECONDS)
    assert (answer.text, answer.usage.output_tokens) == ("Tuesday, Wednesday", 3)
    assert answer.finish_reason == "length"
    assert answer.usage.input_tokens == len(await tokenize(server, DAYS, Budget(SECONDS)))


async def test_a_stop_word_split_across_tokens_is_never_shown(server):
    pieces = await pieces_of(model(server, stopping_words=["day, Wed"]), DAYS)
    assert "".join(pieces) == "Tues"


async def test_the_server_itself_stops_at_a_split_stop_word(server):
    body = {"prompt": DAYS, "temperature": 0, "max_tokens": 40, "stop": ["day, Wed"]}
    answer = await call(server, "/v1/completions", body, Budget(SECONDS))
    assert (answer["choices"][0]["text"], answer["choices"][0]["finish_reason"]) == (
        " Tues",
        "stop",
    )
    assert answer["usage"]["completion_tokens"] == 3


async def test_text_that_only_begins_like_a_stop_word_is_kept(server):
    stops = ["day, Thu", "Wednesday!"]
    text = await complete(server, DAYS, stopping_words=stops, max_output_tokens=3)
    assert text == "Tuesday, Wednesday"


@pytest.mark.parametrize("word", ["🦙🧭", "鬱蒼"])
async def test_characters_split_across_tokens_arrive_whole(server, word):
    tokens = len(await tokenize(server, word, Budget(SECONDS)))
    assert tokens > len(word)
    pieces = await pieces_of(model(server, max_output_tokens=tokens + 1), f"{word}\n" * 5 + word)
    assert "".join(pieces) == word


async def test_a_seed_repeats_its_reply_and_another_does_not(server):
    texts = [
        await complete(server, OPEN_ENDED, seed=seed, **HOT | {"top_k": 3}) for seed in (1, 1, 2)
    ]
    assert texts[0] == texts[1] != texts[2]


async def test_without_a_seed_replies_vary(server):
    texts = [await complete(server, OPEN_ENDED, **HOT | {"top_k": 40}) for _ in range(2)]
    assert texts[0] != texts[1]


async def test_temperature_decides_whether_the_likely_text_comes(server):
    cold = await complete(server, DAYS, seed=1, **HOT | {"temperature": 0.1})
    assert cold == await complete(server, DAYS, max_output_tokens=8)
    assert cold != await complete(server, DAYS, seed=1, **HOT)


@pytest.mark.parametrize("narrowing", [{"top_k": 1}, {"top_p": 1e-4}, {"min_p": 0.99}], ids=str)
async def test_each_filter_can_tame_a_high_temperature(server, narrowing):
    greedy = await complete(server, DAYS, max_output_tokens=8)
    assert await complete(server, DAYS, seed=1, **HOT | narrowing) == greedy


@pytest.mark.parametrize("penalty", ["presence_penalty", "frequency_penalty"])
async def test_a_penalty_discourages_repeats_and_a_negative_one_invites_them(server, penalty):
    variety = {}
    for value in (2.0, -2.0):
        text = await complete(server, OPEN_ENDED, max_output_tokens=32, **{penalty: value})
        variety[value] = len(set(await tokenize(server, text, Budget(SECONDS))))
    assert variety[2.0] > variety[-2.0]


async def test_best_of_gets_that_many_different_candidates(server):
    served = model(server, best_of=4, seed=1, **HOT | {"top_k": 40})
    generations = await generate_candidates(served, saying(OPEN_ENDED), Budget(SECONDS), None)
    assert len({c.text for each in generations for c in each.candidates.values()}) == 4


async def test_requests_at_once_each_keep_their_own_parameters(server):
    texts = await asyncio.gather(
        complete(server, DAYS, max_output_tokens=1),
        complete(server, COUNTING, stopping_words=["18"]),
        complete(server, DAYS, max_output_tokens=3),
    )
    assert texts == ["Tuesday", "16, 17,", "Tuesday, Wednesday"]


@pytest.mark.parametrize("formatter", [None, Formatter()], ids=["chat template", "formatter"])
async def test_a_long_history_loses_its_start_and_keeps_the_persona(server, formatter):
    notes = tuple(Message("assistant" if n % 2 else "user", f"Note {n}.") for n in range(3001))
    served = model(server, formatter, max_input_tokens=64, max_output_tokens=4)
    answer = await ask(served, Persona("Be brief.").request(*notes), timeout_seconds=SECONDS)
    assert 32 < answer.usage.input_tokens <= 64
    assert "Be brief." in answer.model_input
    assert "Note 3000." in answer.model_input


async def test_reasoning_is_split_from_the_answer_as_it_streams(server):
    question = "Q: What is the capital of France?\nA:"
    examples = f"{question} <think>\nIt lies on the Seine.\n</think>\nParis.\n\n" * 4
    served = model(server, max_output_tokens=30, stopping_words=["\n\nQ"])
    stream = stream_reply(served, saying(examples + question), timeout_seconds=SECONDS)
    events = [event async for event in stream]
    thoughts = [event.text for event in events if isinstance(event, Reasoning)]
    assert len(thoughts) > 1
    assert "".join(thoughts).strip() == "It lies on the Seine."
    assert "".join(event.text for event in events if isinstance(event, Text)) == "Paris."


async def test_template_arguments_are_taken(server):
    variables = {"chat_template_kwargs": {"enable_thinking": False}}
    served = model(server, None, max_output_tokens=20, extra_body=variables)
    answer = await ask(served, saying(lora.QUESTION), timeout_seconds=SECONDS)
    assert answer.text == lora.BASE_ANSWER


def test_no_route_writes_without_the_key(server):
    body = {"model": server.model, "prompt": DAYS, "max_tokens": 1}
    paths = ["/v1/completions"] + (["/invocations"] if server.dialect == "vllm" else [])
    for path in paths:
        url, key = urljoin(server.base_url, path), {"Authorization": f"Bearer {API_KEY}"}
        assert requests.post(url, json=body, timeout=SECONDS).status_code == 401
        assert requests.post(url, json=body, headers=key, timeout=SECONDS).status_code == 200


def processor_seconds(process):
    return sum(sum(p.cpu_times()[:2]) for p in [process, *process.children(recursive=True)])


async def test_closing_a_stream_stops_the_work(deployed):
    served = model(deployed.server, max_output_tokens=3500)
    before = processor_seconds(deployed.process)
    async with aclosing(stream_reply(served, saying(DAYS), timeout_seconds=SECONDS)) as pieces:
        for _ in range(20):
            await anext(pieces)
    # Counted in the server's own processor time, which a busy machine does not stretch.
    at_closing = latest = processor_seconds(deployed.process)
    deadline, previous = time.monotonic() + SECONDS, 0
    while latest - previous > 0.05 and time.monotonic() < deadline:
        await asyncio.sleep(2)
        previous, latest = latest, processor_seconds(deployed.process)
    assert latest - at_closing < 10 * (at_closing - before)
    assert await complete(deployed.server, DAYS, max_output_tokens=1) == "Tuesday"


@pytest.fixture
def adapters(deployed):
    """The server as each adapter is asked through it."""
    if deployed.server.dialect == "llama_cpp":
        pytest.skip("llama.cpp is given no adapters")
    for name, folder in lora.taught_adapters().items():
        deployed.adapters.load(name, folder)
    yield {name: replace(deployed.server, model=name) for name in lora.ANSWERS}
    for name in deployed.adapters.loaded():
        deployed.adapters.unload(name)


async def answer(server):
    served = model(server, None, max_output_tokens=20)
    return (await ask(served, saying(lora.QUESTION), timeout_seconds=SECONDS)).text


async def test_adapters_and_their_base_answer_one_prompt_each_in_its_own_way(server, adapters):
    # In turn first, so that each could find the others' prefixes in the cache.
    servers = [server, *adapters.values()]
    in_turn = [await answer(each) for each in servers]
    at_once = await asyncio.gather(*map(answer, servers))
    assert in_turn == at_once == [lora.BASE_ANSWER, *lora.ANSWERS.values()]


async def test_unloading_an_adapter_spares_the_others(deployed, adapters):
    deployed.adapters.unload("pirate")
    assert deployed.adapters.loaded() == {"robot"}
    with pytest.raises(ModelFailed):
        await answer(adapters["pirate"])
    assert await answer(adapters["robot"]) == lora.ANSWERS["robot"]


async def test_a_broken_adapter_is_refused_and_spares_the_others(deployed, adapters, tmp_path):
    write_folder(tmp_path, adapter_files(shape=(1000, 1000)))
    with pytest.raises(PermanentError, match="refused the adapter"):
        deployed.adapters.load("broken", tmp_path)
    assert deployed.adapters.loaded() == adapters.keys()
    assert await answer(adapters["robot"]) == lora.ANSWERS["robot"]
