"""The training process is `sleep`, and a test writes what it would have written."""

import pytest

from arena.training.running import process
from arena.training.running.supervisor import stop_trainings
from arena.training.starting import start_training
from inference.engines.base import Launch
from tests.arena.submissions.conftest import deployer, home, host, submit, workers
from tests.arena.training.harness import cast_votes, tick
from tests.inference.artifacts.models import base_files, write_folder

__all__ = ["deployer", "home", "host", "submit", "workers"]


@pytest.fixture
def base(tmp_path):
    return write_folder(tmp_path / "base", base_files())


@pytest.fixture
def train(workers, deployer, base, operator, monkeypatch):
    """Starts a training on enough votes, and returns it once the workers have had their turn."""
    monkeypatch.setattr(process, "launch", lambda job: Launch(["sleep"], ["600"], {}))
    cast_votes(60)

    def run(kind="reward", base_model=base, **fields):
        return tick(start_training(kind, str(base_model), actor=operator, **fields))

    yield run
    stop_trainings()
