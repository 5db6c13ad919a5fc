import pytest

from arena.battles.models import VoteChange
from arena.core.policy import update_policy
from arena.leaderboard.models import Snapshot
from tests.arena.leaderboard.factories import play
from tests.arena.submissions.factories import make_submission

URL = "/api/v1/retirement/preview/"


@pytest.fixture
def weak(db):
    first, second, weak = (make_submission(name) for name in ("first", "second", "weak"))
    play(first, second, 40, 30, live=True)
    play(weak, second, 5, 95, live=True)
    update_policy({"keep_best": 2, "auto_retire": False}, actor=None)
    return weak


def test_the_preview_says_what_would_happen_and_why(api, operator, weak):
    rows = api(operator).get(URL).json()["results"]
    assert [row["action"] for row in rows] == ["retire", "keep", "keep"]
    expected = {"submission_id": "weak_v1", "bar": "second_v1", "battles": 100, "voters": 10}
    assert rows[0].items() >= expected.items()
    assert rows[0]["gap"] == pytest.approx(-511, abs=2)
    assert "second_v1" in rows[0]["reason"]


def test_the_preview_follows_a_change_of_policy_at_once(api, operator, weak):
    api(operator).patch("/api/v1/policy/", {"min_voters": 11})
    assert api(operator).get(URL).json()["results"][0]["action"] == "at_risk"


def test_the_preview_changes_nothing(api, operator, weak):
    api(operator).get(URL)
    weak.refresh_from_db()
    assert weak.status == "deployed"
    assert (Snapshot.objects.count(), VoteChange.objects.count()) == (0, 170)


def test_an_empty_arena_has_an_empty_preview(api, operator):
    assert api(operator).get(URL).json() == {"results": [], "next": None}


def test_the_preview_is_for_operators(api, developer):
    assert [api(user).get(URL).status_code for user in (None, developer)] == [401, 403]
