import itertools

import pytest

from tests.arena.leaderboard.factories import play
from tests.arena.submissions.factories import make_submission


@pytest.fixture
def small_blocks(monkeypatch):
    for module in ("blocks", "packing"):
        monkeypatch.setattr(f"arena.leaderboard.vote_cache.{module}.BLOCK_SIZE", 16)


@pytest.fixture
def trio(db):
    """Three running models that have proven equal."""
    models = [make_submission(name) for name in ("ada", "bo", "cy")]
    for one, other in itertools.combinations(models, 2):
        play(one, other, 30, 30, live=True)
    return models


@pytest.fixture
def loser(trio):
    """A fourth, which ten live voters have found far weaker."""
    weak = make_submission("weak")
    for rival in trio:
        play(weak, rival, 3, 37, live=True)
    return weak
