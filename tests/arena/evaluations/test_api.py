import pytest

from arena.evaluations.running.plans import current_setup
from arena.leaderboard.compute.recompute import recompute_ratings
from tests.arena.battles.factories import make_live_vote
from tests.arena.evaluations.factories import evaluate

ROOT = "/api/v1/evaluations/"


@pytest.mark.parametrize("route", ["", "settings/", "prompt-sets/", "output-sets/", "1/outputs/"])
def test_only_operators_get_in(api, developer, route):
    assert api(developer).get(ROOT + route).status_code == 403


def test_the_judges_key_is_never_shown_and_never_follows_it_elsewhere(api, operator, alpha, server):
    for url, key in [(server.base_url, "sk-secret"), (server.base_url + "/other/v1", "")]:
        body = {"judge_endpoint": {"base_url": url, "model": "newer"}}
        response = api(operator).patch(f"{ROOT}settings/", body)
        assert response.json()["judge_endpoint"] == body["judge_endpoint"]
        assert current_setup().judge.api_key.reveal() == key


def test_each_fault_of_a_judges_endpoint_is_named(api, client, operator):
    endpoint = {"base_url": "judge", "model": "judge", "api_key": "clé"}
    response = api(operator).patch(f"{ROOT}settings/", {"judge_endpoint": endpoint})
    assert response.status_code == 400
    assert "base_url" in response.text
    assert "api_key" in response.text
    client.force_login(operator)
    sizes = {f"{kind}_sample_size": 1 for kind in ("win_rate", "safety", "character", "agreement")}
    page = client.post("/evaluations/manage/", {"form": "setup", **endpoint, **sizes})
    assert set(page.context["forms"]["setup"].errors) == {"base_url", "api_key"}


def test_a_run_starts_once_and_is_cancelled_once(api, operator, alpha):
    client, body = api(operator), {"kind": "safety", "submission": "alpha_v1"}
    run = client.post(ROOT, body).json()
    assert client.post(ROOT, body).status_code == 409
    assert [client.post(f"{ROOT}{run['id']}/cancel/").status_code for _ in range(2)] == [200, 409]


def test_a_runs_results_and_outputs_can_be_read(api, operator, alpha):
    client, route = api(operator), f"{ROOT}{evaluate('win_rate', alpha).pk}/"
    assert [
        each["result"]["preference"] for each in client.get(f"{route}results/").json()["results"]
    ] == [2] * 4
    assert {each["generator"] for each in client.get(f"{route}outputs/").json()} == {"alpha_v1"}


@pytest.mark.parametrize("kind", ["win_rate", "safety", "character", "profile"])
def test_visitors_see_scores_and_examples_as_text(client, alpha, kind):
    run = evaluate(kind, alpha)
    assert f"/evaluations/{run.pk}/" in client.get("/evaluations/").text
    assert f"/evaluations/{run.pk}/" in client.get("/submissions/alpha_v1/").text
    page = client.get(f"/evaluations/{run.pk}/").text
    assert ("&lt;script&gt;reply" in page) == (kind != "profile")


def test_the_board_shows_the_pareto_front_and_the_judges_agreement(client, alpha):
    make_live_vote(alpha, current_setup().baseline)
    recompute_ratings()
    evaluate("profile", alpha)
    evaluate("agreement")
    page = client.get("/evaluations/").text
    assert "Rating against throughput" in page
    assert "A coin would get 50%" in page
