import pytest

from tests.arena.leaderboard.imports.files import honest_rows, write_csv


@pytest.fixture
def file(db, tmp_path, monkeypatch):
    """Fifty votes, which are stored ten at a time."""
    monkeypatch.setattr("arena.leaderboard.imports.checking.BATCH_SIZE", 10)
    return write_csv(tmp_path / "votes.csv", honest_rows(50))
