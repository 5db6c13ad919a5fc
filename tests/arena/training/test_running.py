"""A training's process, room and files, through every fault."""

import os
import shutil
import signal
import sys

import psutil
import pytest

from arena.battles.models import Battle
from arena.core.leases import lease_expiry
from arena.submissions.deployments import hosting
from arena.submissions.lifecycle import actions
from arena.training import states
from arena.training.folders import base_folder, job_of, work_folder
from arena.training.lookup import find_training
from arena.training.room import reserved_by_trainings
from arena.training.running import process, supervisor
from inference.training.job import Failure, Options, Progress
from inference.training.launch import demand
from tests.arena.submissions.harness import fresh
from tests.arena.training.harness import finish, leftovers, pid_of, tick
from tests.support import wait_for

pytestmark = pytest.mark.slow


def at_step(training, step):
    losses = ((step, 0.5),)
    job_of(training).write(Progress(phase="training", step=step, total_steps=10, losses=losses))
    return tick(training)


def crash(training):
    os.kill(pid_of(training), signal.SIGKILL)
    wait_for(lambda: not process.processes_of(training))
    return tick(training)


@pytest.fixture
def room_for_one(home, settings):
    """Enough for a training or for a deployment, but not for both."""
    settings.RINGSIDE_MEMORY_BUDGET_GB = 1.3


def test_it_runs_on_safe_files_without_the_sites_secrets(train, base, monkeypatch):
    monkeypatch.setenv("RINGSIDE_SECRET_KEY", "hidden")
    for name in ("modeling.py", "training_args.bin"):
        (base / name).write_text("")
    training = at_step(train(), 4)
    assert (training.state, training.detail) == ("running", "Step 4 of 10.")
    assert (training.progress, training.losses) == (pytest.approx(0.38), [[4, 0.5]])
    assert len(job_of(training).pairs()) == 60
    assert {path.suffix for path in base_folder(training).iterdir()} == {".json", ".safetensors"}
    assert "hidden" not in psutil.Process(pid_of(training)).environ().values()


def test_cancelling_leaves_no_process_text_or_reservation(train):
    training = train()
    assert len(leftovers(training)) == 4  # Its folder, the process, its supervisor and its room.
    states.cancel_training(training, actor=None)
    assert leftovers(tick(training)) == []


def test_a_diverged_loss_leaves_only_its_sentence(train):
    training = train()
    job_of(training).model.mkdir()
    job_of(training).write(Failure(reason="The loss diverged; lower the learning rate."))
    training = tick(training)
    assert (training.state, training.submission, leftovers(training)) == ("failed", None, [])
    assert training.reason == "The loss diverged; lower the learning rate."


def test_a_crash_resumes_the_same_job_for_as_long_as_it_gets_further(train):
    training = train()
    job_of(training).checkpoint.write_text("kept")
    for step in range(1, 6):
        before = pid_of(training)
        training = crash(at_step(training, step))
        assert training.state == "running"
        assert pid_of(training) not in (False, before)
    assert job_of(training).checkpoint.read_text() == "kept"


def test_crashes_that_get_nowhere_end_it(train):
    training = train()
    for _ in range(4):
        training = crash(tick(training))
    assert (training.state, leftovers(training)) == ("failed", [])
    assert "lack of memory (4 times in a row); choose a smaller base" in training.reason


def test_a_shutdown_is_no_crash(train):
    training = train()
    supervisor.stop_trainings()
    assert process.processes_of(training) == []
    training = tick(training)
    assert (training.state, training.failures, bool(pid_of(training))) == ("running", 0, True)


def test_a_restored_arena_starts_it_from_the_beginning(train):
    training = train()
    supervisor.stop_trainings()
    shutil.rmtree(work_folder(training.pk))
    assert finish(tick(training)).state == "done"


@pytest.mark.parametrize(("record", "resumes"), [("progress", True), ("spec", False)])
def test_a_record_that_a_power_cut_emptied_does_not_stall_it(train, record, resumes):
    job = job_of(training := train())
    supervisor.stop_trainings()
    job.checkpoint.touch()
    (job.folder / f"{record}.json").write_text("")
    assert pid_of(tick(training))
    assert job.checkpoint.exists() == resumes


def test_a_worker_that_dies_with_the_model_in_place_loses_nothing(train, monkeypatch):
    training = train()
    with monkeypatch.context() as patch:
        patch.setattr(states, "finish", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            finish(training)
    training = tick(training)
    assert (training.state, str(training.submission)) == ("done", f"reward-{training.pk}_v1")


def test_a_cancel_that_meets_the_finish_wins(train, monkeypatch):
    def cancel_first(training, result, finish=states.finish):
        states.cancel_training(find_training(training.pk), actor=None)
        finish(training, result)

    monkeypatch.setattr(states, "finish", cancel_first)
    training = finish(train())
    assert (training.state, training.submission, leftovers(training)) == ("cancelled", None, [])


def test_it_pauses_for_voters_but_never_starves(train):
    training = at_step(train(), 1)
    child = psutil.Process(pid_of(training))

    def becomes(status):
        return wait_for(lambda: child.status() == status, status, 10) and tick(training).detail

    Battle.objects.update(replying_until=lease_expiry(600))
    tick(training)
    assert becomes("stopped") == "Paused while voters wait for replies."
    marker = work_folder(training.pk) / process.PAUSED_SINCE
    long_ago = marker.stat().st_mtime - process.PAUSE_SECONDS
    os.utime(marker, (long_ago, long_ago))
    tick(training)
    assert becomes("sleeping") == "Step 1 of 10."
    marker.touch()
    tick(training)
    assert becomes("stopped")
    Battle.objects.update(replying_until=None)
    tick(training)
    assert becomes("sleeping")


def test_a_deployment_waits_for_a_trainings_room(room_for_one, train, host, workers):
    training, model = train(), host()
    assert model.waiting_for.startswith("Waiting for")
    assert model.deployment.state == "waiting"
    states.cancel_training(training, actor=None)
    tick(training)
    workers.drain()
    assert fresh(model).status == "deployed"


def test_a_training_waits_for_a_deployments_room_with_no_text(room_for_one, train, host, workers):
    model, training = host(), train()
    assert (training.state, reserved_by_trainings()) == ("queued", [])
    assert training.detail.endswith("of memory; deactivate a model to free some.")
    assert not job_of(training).pairs_file.exists()
    actions.deactivate(model, actor=None)
    workers.drain()
    assert tick(training).state == "running"


def test_dpo_never_waits_for_the_room_of_its_own_base(train, host, settings):
    model = host()
    needed = demand("dpo", model.artifact.model_info, Options(), on_gpu=False)
    settings.RINGSIDE_MEMORY_BUDGET_GB = needed.memory_bytes / 1e9 + 0.1
    hosting.engines.cache_clear()
    assert "does not fit beside the running base" in train("dpo", model).reason


def test_trainings_take_turns(train):
    first, second = train(), train(options={"seed": 1})
    assert (second.state, second.detail) == ("queued", f"Waiting for training {first.pk} to end.")
    finish(first)
    assert tick(second).state == "running"
