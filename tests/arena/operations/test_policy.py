import pytest

from arena.core.policy import POLICY_FIELDS, current_policy, update_policy
from arena.evaluations.configuration import update_setup
from arena.submissions.lifecycle.actions import deactivate
from tests.arena.leaderboard.factories import play
from tests.arena.submissions.factories import make_submission

PAGE, ROUTE = "/operate/policy/", "/api/v1/policy/"
THRESHOLD = {"min_family_friendly_score": 0.5}


@pytest.fixture
def desk(client, operator):
    client.force_login(operator)
    return client


@pytest.fixture
def loser(db):
    first, second, weak = (make_submission(name) for name in ("first", "second", "weak"))
    play(first, second, 40, 30, live=True)
    play(weak, second, 5, 95, live=True)


@pytest.fixture
def classifier(db):
    guard = make_submission("guard", submission_type="guard")
    update_setup({"safety_model": guard}, actor=None)
    return guard


def send(desk, **changes):
    values = {name: getattr(current_policy(), name) or "" for name in POLICY_FIELDS}
    return desk.post(PAGE, values | changes).text


def test_a_preview_judges_by_the_unsaved_values_and_saves_nothing(desk, loser):
    assert "Due to retire" not in desk.get(PAGE).text
    page = send(desk, keep_best=2, preview="")
    assert "Due to retire" in page
    assert "Nothing is saved yet" in page
    assert current_policy().keep_best == 3


def test_a_preview_says_whom_a_safety_threshold_would_hold(desk, loser, classifier):
    page = send(desk, **THRESHOLD, keep_best=2, preview="")
    assert "keeps 3 of these models out" in page
    assert "Due to retire" not in page


@pytest.mark.parametrize("off", [{"auto_retire": False}, {"dry_run": True}])
def test_nothing_is_due_to_retire_while_retirement_is_off(desk, loser, off):
    previewed = send(desk, keep_best=2, **off, preview="")
    update_policy({"keep_best": 2, **off}, actor=None)
    for page in (previewed, desk.get(PAGE).text):
        assert "Due to retire" not in page
        assert "Stays: retirement is off" in page


def test_a_safety_threshold_needs_a_classifier(desk, api, operator):
    assert "No safety classifier is set" in send(desk, **THRESHOLD)
    refusal = api(operator).patch(ROUTE, THRESHOLD)
    assert (refusal.status_code, "No safety classifier" in refusal.text) == (400, True)
    assert current_policy().min_family_friendly_score is None


def test_a_stopped_classifier_is_not_enough(api, operator, classifier):
    deactivate(classifier, actor=None)
    assert "guard_v1, is not running" in api(operator).patch(ROUTE, THRESHOLD).text


def test_the_classifier_stays_while_a_threshold_needs_it(api, operator, classifier):
    assert api(operator).patch(ROUTE, THRESHOLD).status_code == 200
    refusal = api(operator).patch("/api/v1/evaluations/settings/", {"safety_model": None})
    assert (refusal.status_code, "threshold needs it" in refusal.text) == (400, True)
