import random
from datetime import timedelta

import pytest

from tests.arena.studies.factories import Made


@pytest.fixture(autouse=True)
def seeded_and_quick(monkeypatch):
    monkeypatch.setattr("arena.studies.voting._rng", random.Random(0))
    monkeypatch.setattr("arena.evaluations.running.runner.FIRST_REST", timedelta())


@pytest.fixture
def mine(api, developer):
    return api(developer)


@pytest.fixture
def study(mine):
    return Made(mine)
