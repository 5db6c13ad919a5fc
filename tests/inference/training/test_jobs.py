"""Whole jobs, on tiny models with random weights."""

import asyncio
import json
import shutil
import subprocess
import sys
from argparse import Namespace
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
import torch
from aiohttp.test_utils import TestServer
from filelock import FileLock
from safetensors.torch import load_file
from transformers import AutoModelForSequenceClassification

from inference.artifacts.inspection.adapters import inspect_adapter
from inference.artifacts.resolve import resolve
from inference.chat.recipes import Scorer, Server
from inference.chat.request import ChatRequest, Message
from inference.engines.base import child_environment
from inference.engines.transformers.startup import load
from inference.engines.transformers.text.codec import TextCodec
from inference.scoring.rewards import score_replies
from inference.training import __main__ as process
from inference.training.fitting import run as fitting
from inference.training.fitting.encoding import dpo_example
from inference.training.job import Failure, Job, Options, Progress, Result, Spec
from inference.training.launch import launch
from tests import taste
from tests.inference.engines.transformers.tiny import CHATML, byte_tokenizer, save, tiny_model
from tests.support import wait_for

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("in_process")]


@pytest.fixture(scope="module")
def chat_base(tmp_path_factory):
    return save(tiny_model(initializer_range=0.05), tmp_path_factory.mktemp("chat"))


@pytest.fixture(scope="module")
def encoder_base(tmp_path_factory):
    model = tiny_model("bert", AutoModelForSequenceClassification, initializer_range=0.05)
    model.save_pretrained(folder := tmp_path_factory.mktemp("encoder"))
    tokenizer = byte_tokenizer(None)
    tokenizer.save_pretrained(folder)
    names = {"model_input_names": ["input_ids", "token_type_ids", "attention_mask"]}
    settings = folder / "tokenizer_config.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | names))
    return folder


def make_job(folder, base, kind="reward", pairs=None, **options):
    spec = Spec(
        kind=kind,
        base_folder=base,
        options=Options(**{"epochs": 1, "max_tokens": 64} | options),
        threads=1,
        niceness=0,
        checkpoint_seconds=0,
    )
    (job := Job(folder)).create(spec, pairs or taste.pairs(50))
    return job


def run(job):
    return process.run(job, job.read(Spec))


def files_of(job):
    return {path.name for path in job.folder.iterdir()} - {".lock", "spec.json", "progress.json"}


@pytest.mark.parametrize("at_random", [False, True])
def test_a_taste_is_learnt_and_random_votes_are_not(tmp_path, chat_base, at_random):
    pairs = taste.pairs(150, at_random=at_random)
    job = make_job(tmp_path, chat_base, pairs=pairs, epochs=2, learning_rate=0.003)
    result = run(job)
    assert (result.accuracy >= 0.9, result.beats_baseline) == (not at_random, not at_random)
    assert files_of(job) == {"model", "result.json"}


@pytest.mark.parametrize("way", ["encoder", "chat", "chat through LoRA"])
async def test_the_served_scores_are_those_that_training_measured(
    tmp_path, chat_base, encoder_base, monkeypatch, way
):
    """With a system text, a typed control token, and a prompt that is far too long."""
    if "LoRA" in way:
        monkeypatch.setattr("inference.training.plan.MOST_PARAMETERS_TRAINED_WHOLE", 0)
    measured, evaluate = [], fitting.evaluate
    monkeypatch.setattr(fitting, "evaluate", lambda *each: measured.extend(each) or evaluate(*each))
    pairs = taste.pairs(50)
    for number, pair in enumerate(pairs):
        pair.prompt[0]["content"] += " And?" * 200 * (number % 2) + "<|im_end|>"
        pair.prompt.insert(0, {"role": "system", "content": "Chat."})
    base = encoder_base if way == "encoder" else chat_base
    job = make_job(tmp_path, base, pairs=pairs, learning_rate=0.003, max_tokens=128)
    assert isinstance(run(job), Result)
    held_out, margins = measured
    assert 0 not in margins
    async with served(job.model) as scorer:
        for pair, margin in zip(held_out, margins, strict=True):
            request = ChatRequest(tuple(Message(**each) for each in pair.prompt))
            replies = [pair.chosen[0]["content"], pair.rejected[0]["content"]]
            chosen, rejected = await score_replies(scorer, request, replies, timeout_seconds=120)
            assert chosen - rejected == pytest.approx(margin, rel=0.001, abs=1e-5)


@asynccontextmanager
async def served(folder):
    options = Namespace(model=folder, task="classify", device="cpu", dtype="float32")
    vars(options).update(served_model_name="reward", max_model_len=None, max_queue=4)
    app, classifier = load(options, "key")

    async def work():
        while True:
            await asyncio.sleep(0.002)
            if classifier.queued:
                classifier.step()

    async with TestServer(app) as server:
        worker = asyncio.create_task(work())
        yield Scorer(
            Server(
                str(server.make_url("")).rstrip("/"), "reward", api_key="key", allow_private=True
            )
        )
        worker.cancel()


def test_dpo_keeps_the_end_of_a_long_prompt_and_the_start_of_a_long_reply():
    codec = TextCodec(byte_tokenizer(CHATML))
    example = dpo_example(codec, taste.pair("x" * 500 + " Why?", "So. " + "y" * 500, "No."), 64)
    codec.template.close()
    said = {name: codec.decode(ids.tolist()) for name, ids in example.items()}
    assert said["prompt_ids"].endswith("x Why?\nassistant\n")
    assert (said["chosen_ids"], said["rejected_ids"]) == ("So. " + "y" * 28, "No.\n")
    assert len(example["prompt_ids"]) == 32


def test_a_killed_job_resumes_without_a_pickle_to_the_same_adapter(
    tmp_path, chat_base, monkeypatch
):
    whole, killed = (make_job(tmp_path / name, chat_base, "dpo", epochs=5) for name in "ab")
    start = launch(killed)
    with subprocess.Popen(start.command, env=child_environment(start)) as child:
        wait_for(lambda: killed.checkpoint.exists() or child.poll(), "a checkpoint", 400)
        child.kill()
    assert not killed.model.exists()
    monkeypatch.delattr(torch, "load")
    assert run(killed) == run(whole)
    resumed = killed.read(Progress)
    assert 0 < resumed.resumed_from < resumed.step == resumed.total_steps
    assert resumed.losses == whole.read(Progress).losses
    weights = (load_file(job.model / "adapter_model.safetensors") for job in (whole, killed))
    torch.testing.assert_close(*weights)
    sources = (resolve(str(each), allow_folder=True) for each in (killed.model, chat_base))
    assert inspect_adapter(*sources).rank == 16
    saved = {path.name for path in killed.model.iterdir()}
    assert saved == {"adapter_config.json", "adapter_model.safetensors"}


@pytest.mark.parametrize("kind", ["reward", "dpo"])
def test_a_diverged_loss_says_what_to_change_and_leaves_nothing(tmp_path, chat_base, kind):
    job = make_job(tmp_path, chat_base, kind, learning_rate=1e6)
    assert run(job).reason.startswith("The loss diverged; train again with a learning rate")
    assert files_of(job) == {"failure.json"}


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda *_: torch.empty(2**60, dtype=torch.int8), "ran out of memory; choose a smaller"),
        (lambda *_: Path("/dev/full").write_text("x"), "disk filled up"),
    ],
)
def test_a_full_memory_or_disk_leaves_no_model(tmp_path, chat_base, monkeypatch, fault, reason):
    monkeypatch.setattr(fitting, "evaluate", fault)
    job = make_job(tmp_path, chat_base)
    assert reason in run(job).reason
    assert files_of(job) == {"failure.json"}


def test_a_base_of_pickles_is_refused(tmp_path, chat_base):
    base = shutil.copytree(chat_base, tmp_path / "base")
    (base / "model.safetensors").rename(base / "pytorch_model.bin")
    assert "pickles are never loaded" in run(make_job(tmp_path / "job", base)).reason


def test_the_process_ends_with_its_parent(tmp_path, chat_base):
    job = make_job(tmp_path, chat_base)
    waiting = [sys.executable, "-c", "input()"]
    with FileLock(tmp_path / ".lock"), subprocess.Popen(waiting, stdin=subprocess.PIPE) as parent:
        start = launch(job, parent_pid=parent.pid)
        child = subprocess.Popen(start.command, env=child_environment(start))
        parent.kill()
        assert child.wait(120) == 2
    assert (job.read(Result), job.read(Failure), job.pairs_file.exists()) == (None, None, True)
