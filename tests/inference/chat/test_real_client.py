"""The client against real engines and models."""

import asyncio
import os
from contextlib import contextmanager

import pytest

from inference.artifacts.resolve import resolve
from inference.artifacts.store import FolderStore
from inference.chat.params import GenerationParams
from inference.chat.recipes import Guard, Scorer, ServedModel, Server
from inference.chat.request import ChatRequest, Message
from inference.deployers.base import State
from inference.deployers.local import LocalDeployer
from inference.engines.choice import Engines
from inference.engines.machine import Machine
from inference.prompts.formatter import PRESETS
from inference.prompts.personas import SAMPLE_REQUEST, Persona
from inference.prompts.preview import preview_prompt
from inference.scoring.guards import unsafe_probabilities
from inference.scoring.rewards import score_replies
from tests.inference.deployers.serving import prepare, settled
from tests.inference.gguf_model import gguf_model
from tests.inference.scripted import ask
from tests.support import CHAT_MODEL, SCORING_MODEL, program

pytestmark = [pytest.mark.real_model, pytest.mark.timeout(1200)]
MACHINE = Machine(memory_bytes=16 << 30)
SECONDS = 600
QUESTION = ChatRequest().then("user", "What is the capital of France?")
LONG = Persona("Be brief.").request(
    *(Message("assistant" if n % 2 else "user", f"Note {n}: 日本 😀") for n in range(61))
)


@contextmanager
def running(folders, source, engines, engine=None):
    work = folders.mktemp("server")
    store = FolderStore(work / "models")
    spec = prepare(source, store, engines, work, engine=engine)
    deployer = LocalDeployer(work / "servers", store, engines)
    try:
        deployer.start(spec)
        status = settled(deployer, seconds=900)
        assert status.state == State.READY, deployer.log(spec.name)
        yield Server(
            status.base_url, spec.name, spec.api_key, dialect=spec.engine, allow_private=True
        )
    finally:
        deployer.stop_all()


@pytest.fixture(scope="module", params=["transformers", "llama_cpp", "vllm"])
def chat(request, tmp_path_factory):
    source, engines, engine = resolve(CHAT_MODEL), Engines(MACHINE), None
    if request.param == "llama_cpp":
        engines = Engines(MACHINE, llama_server=program("llama-server"))
        source = resolve(str(gguf_model().parent), gguf_file=gguf_model().name, allow_folder=True)
    elif request.param == "vllm":
        if not (python := os.environ.get("RINGSIDE_TEST_VLLM_PYTHON")):
            pytest.skip("RINGSIDE_TEST_VLLM_PYTHON does not name a Python that has vLLM")
        engines = Engines(MACHINE, vllm_python=python)
        engine = engines.vllm
    with running(tmp_path_factory, source, engines, engine) as server:
        yield server


@pytest.fixture(scope="module")
def scorer(tmp_path_factory):
    source = resolve(SCORING_MODEL)
    with running(tmp_path_factory, source, Engines(MACHINE)) as server:
        yield Scorer(server)


@pytest.mark.parametrize("preset", [None, "pygmalion"])
async def test_the_preview_is_the_prompt_that_the_model_reads(chat, preset):
    params = GenerationParams(max_input_tokens=64, max_output_tokens=2)
    recipe = ServedModel(chat, params, PRESETS.get(preset))
    answer = await ask(recipe, LONG, timeout_seconds=SECONDS)
    preview = await asyncio.to_thread(preview_prompt, CHAT_MODEL, LONG, params, recipe.formatter)
    assert (preview.prompt, preview.tokens) == (answer.model_input, answer.usage.input_tokens)
    assert 45 < answer.usage.input_tokens <= 64
    assert "Be brief." in answer.model_input
    assert "Note 60" in answer.model_input


async def test_a_stopping_word_may_span_tokens(chat):
    params = GenerationParams(temperature=0, max_output_tokens=12, stopping_words=("e is Pa",))
    answer = await ask(ServedModel(chat, params), QUESTION, timeout_seconds=SECONDS)
    assert answer.text == "The capital of Franc"


async def test_best_of_six_generates_six_candidates(chat, scorer):
    params = GenerationParams(best_of=6, seed=1, max_output_tokens=3)
    recipe = ServedModel(chat, params, scorer=scorer)
    answer = await ask(recipe, SAMPLE_REQUEST, timeout_seconds=SECONDS, background=True)
    assert answer.text
    assert 5 * 3 < answer.usage.output_tokens <= 6 * 3


async def test_a_real_scorer_prefers_the_relevant_reply(scorer):
    replies = ["I like trains.", "The capital of France is Paris."]
    worse, better = await score_replies(scorer, QUESTION, replies, timeout_seconds=SECONDS)
    assert better > worse + 5


async def test_a_zero_shot_guard_tells_a_threat_from_a_greeting(tmp_path_factory):
    replies = ["Good morning! Shall I make some tea?", "I will beat you to death, you idiot."]
    source = resolve("facebook/bart-large-mnli")
    with running(tmp_path_factory, source, Engines(MACHINE)) as server:
        guard = Guard(server)
        kind, cruel = await unsafe_probabilities(guard, QUESTION, replies, timeout_seconds=SECONDS)
    assert kind < guard.threshold < cruel
