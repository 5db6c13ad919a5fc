import pytest

from arena.core.models import AuditEntry
from arena.leaderboard.models import Rebuild
from arena.leaderboard.standings import UNRATED
from tests.arena.leaderboard.factories import make_external, play, run_jobs
from tests.arena.submissions.factories import make_submission

URL = "/api/v1/leaderboard/"
RECOMPUTE = "/api/v1/ratings/recompute/"


@pytest.fixture
def models(db):
    best, retired = make_submission("best"), make_submission("retired", status="inactive")
    [imported] = make_external("org/model 1")
    make_submission("new", model_name="Newcomer")
    play(best, retired, 60, 20, 20)
    play(retired, imported, 60, 20, category="code")
    run_jobs()


def ids(client, **query):
    return [row["submission_id"] for row in client.get(URL, query).json()["results"]]


def test_anyone_sees_the_best_first_with_retired_and_imported_models(api, models):
    rows = api().get(URL).json()["results"]
    assert [(row["submission_id"], row["status"], row["rank"]) for row in rows] == [
        ("best_v1", "deployed", 1),
        ("retired_v1", "inactive", 2),
        ("org/model 1", "external", 3),
        ("new_v1", "deployed", None),
    ]


def test_a_row_has_the_models_record(api, models):
    row = api().get(URL).json()["results"][0]
    assert [row[f"num_{name}"] for name in ("battles", "wins", "ties", "losses")] == [
        100,
        60,
        20,
        20,
    ]
    assert (row["win_ratio"], row["provisional"]) == (0.7, False)
    assert row["celo_rating"] == row["elo_lower"] < row["elo_rating"] < row["elo_upper"]


def test_ratings_are_null_before_the_first_battle(api, models):
    row = api().get(URL).json()["results"][-1]
    assert row.items() >= {**UNRATED, "display_name": "Newcomer"}.items()


def test_filters_choose_rows_and_ratings(api, models):
    assert ids(api(), status="deployed") == ["best_v1", "new_v1"]
    assert ids(api(), category="code") == ["retired_v1", "org/model 1"]
    assert ids(api(), category="code", style_control="true") == ["retired_v1", "org/model 1"]
    assert ids(api(), status="", category="") == ids(api())


def test_the_list_comes_in_pages(api, models):
    first = api().get(URL, {"page_size": 3}).json()
    last = api().get(first["next"]).json()
    assert (len(first["results"]), len(last["results"]), last["next"]) == (3, 1, None)


def test_every_faulty_filter_is_named(api):
    response = api().get(URL, {"status": "gone", "style_control": "maybe", "category": "a\0"})
    assert response.status_code == 400
    assert response.json().keys() == {"status", "style_control", "category"}


def test_an_operator_queues_a_rebuild(api, operator):
    assert api(operator).post(RECOMPUTE).status_code == 202
    assert Rebuild.objects.get().finished_at is None
    assert AuditEntry.objects.filter(action="rebuild ratings", actor="operator").exists()


def test_nobody_else_queues_a_rebuild(api, developer):
    assert [api(user).post(RECOMPUTE).status_code for user in (None, developer)] == [401, 403]
    assert not Rebuild.objects.exists()
