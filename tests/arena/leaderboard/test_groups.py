"""A large imported file does not bury the arena's own models."""

from types import SimpleNamespace

import pytest

from arena.evaluations.models import Kind
from arena.evaluations.pages.board import rating_against_throughput
from tests.arena.leaderboard.factories import make_external, play, ratings, run_jobs
from tests.arena.submissions.factories import make_submission


@pytest.fixture
def own(db):
    """Two live models, beside strangers who have had far more battles."""
    play(*make_external("stranger", "other stranger"), 60, 40)
    models = [make_submission(name) for name in ("ada", "bo")]
    play(*models, 8, 2)
    run_jobs()
    assert ratings()["ada_v1"].group == 1
    return models


def test_the_arenas_own_group_comes_first(client, own):
    make_submission("fresh")
    response = client.get("/leaderboard/")
    listed = [row.submission_id for row in response.context["page"]]
    assert listed == ["ada_v1", "bo_v1", "stranger", "other stranger", "fresh_v1"]
    assert "Group 2, with this arena's own models" in response.text


def test_quality_and_speed_shows_the_arenas_own_group(own):
    run = SimpleNamespace(result={"under_load": False, "peak_throughput": 2.0})
    scores = {Kind.PROFILE: SimpleNamespace(run=run)}
    chart = rating_against_throughput([SimpleNamespace(submission=m, scores=scores) for m in own])
    assert {point.label for each in chart.series for point in each.points} == {"ada_v1", "bo_v1"}
