from datetime import UTC, datetime

import pytest

from arena.leaderboard.comparing import last_version_before
from arena.leaderboard.compute.recompute import recompute_ratings
from tests.arena.leaderboard.factories import play, run_jobs
from tests.arena.submissions.factories import make_submission


@pytest.fixture
def compare(api):
    return lambda a, b, **query: api().get("/api/v1/compare/", {"a": a, "b": b, **query})


@pytest.fixture
def models(db):
    return [make_submission(name) for name in ("x", "y", "z")]


def test_two_models_that_never_met_compare_through_a_third(compare, models):
    x, y, z = models
    play(x, y, 80, 20)
    play(y, z, 50, 50)
    recompute_ratings()
    found = compare("z_v1", "x_v1").json()
    assert (found["verdict"], found["gap"]) == ("b", pytest.approx(-240, abs=3))


def test_a_model_with_no_battle_is_undecided_and_an_unknown_one_a_fault(compare, models):
    assert compare("x_v1", "y_v1").json() == dict.fromkeys(
        ["gap", "lower", "upper", "votes_left"]
    ) | {"verdict": "undecided"}
    assert compare("x_v1", "nobody").json().keys() == {"b"}


def test_the_boards_filters_choose_the_votes(compare, models):
    play(*models[:2], 40, 2, category="code")
    play(*models[:2], 2, 40, category="chat")
    run_jobs()
    verdicts = [compare("x_v1", "y_v1", category=c).json()["verdict"] for c in ("code", "chat")]
    assert (verdicts, compare("x_v1", "y_v1").json()["verdict"]) == (["a", "b"], "undecided")


def test_the_page_and_the_route_take_the_same_dates(compare, models, client):
    play(*models[:2], 40, 2, created_at=datetime(2025, 1, 5, tzinfo=UTC))
    play(*models[:2], 2, 40, created_at=datetime(2025, 3, 5, tzinfo=UTC))
    recompute_ratings()
    assert compare("x_v1", "y_v1", since="2025-02-01").json()["verdict"] == "b"
    page = client.get("/leaderboard/compare/?a=x_v1&b=y_v1&until=2025-02-01").text
    assert "x_v1 is better than y_v1" in page


def test_a_submissions_page_compares_it_with_its_last_version(client, models):
    newer = make_submission("x2", previous=models[0])
    play(newer, models[0], 80, 20)
    recompute_ratings()
    assert "x2_v1 is better than x_v1" in client.get("/submissions/x2_v1/").text
    assert "better than the last" not in client.get("/submissions/x_v1/").text


def test_another_developers_namesake_is_not_the_last_version(developer, rival):
    first, _, third = (make_submission("x", owner=owner) for owner in (developer, rival, developer))
    assert last_version_before(third) == first
