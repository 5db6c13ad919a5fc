"""What is refused at once, and what ends in one sentence before any process starts."""

import pytest

from arena.core.models import AuditEntry
from arena.submissions.deployments import hosting
from arena.training.models import Training
from arena.training.running import preparing
from arena.training.starting import start_training
from inference.errors import RetryableError
from tests.arena.submissions.factories import make_submission
from tests.arena.training.harness import cast_votes, leftovers, tick
from tests.inference.artifacts.conftest import hub

__all__ = ["hub"]
pytestmark = pytest.mark.usefixtures("db", "home")

REWARD = {"kind": "reward", "base_model": "org/base"}


@pytest.fixture
def post(api, operator):
    return lambda body, route="": api(operator).post(f"/api/v1/trainings/{route}", body)


def test_a_training_is_queued_listed_and_logged(post, api, operator):
    filters = {"tag": "Shop", "since": "2026-01-01"}
    made = post(REWARD | {"filters": filters, "options": {"epochs": 2, "seed": None}})
    assert made.status_code == 201
    empty = dict.fromkeys(["accuracy", "accuracy_error", "length_baseline", "submission_id"])
    expected = {"state": "queued", "progress": 0, "reason": None, "options": {"epochs": 2}}
    assert made.json().items() >= (REWARD | empty | expected | {"filters": filters}).items()
    assert api(operator).get(f"/api/v1/trainings/{made.json()['id']}/").json() == made.json()
    assert api(operator).get("/api/v1/trainings/").json()["results"] == [made.json()]
    assert AuditEntry.objects.filter(action="start training", actor="operator").count() == 1


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"kind": "ppo"}, "reward or dpo"),
        ({"base_model": "no such repo"}, "org/name"),
        ({"base_model": "org/\0"}, "Null"),
        ({"base_model": "hosted_v1"}, "no safetensors weights"),
        ({"kind": "dpo"}, "no submission org/base"),
        ({"filters": {"colour": "red"}}, "Unknown field"),
        ({"filters": {"since": "yesterday"}}, "Write a day"),
        ({"filters": {"model": "nobody_v1"}}, "model"),
        ({"options": {"learning_rate": 0}}, "greater than 0"),
    ],
)
def test_bad_input_names_its_fault(post, changes, fault):
    make_submission("hosted")
    response = post(REWARD | changes)
    assert (response.status_code, Training.objects.count()) == (400, 0)
    assert fault in response.text


@pytest.mark.parametrize("folder", ["~/home/trained", "~/link", "~/home/other/../trained"])
def test_a_trained_model_is_no_base_however_its_path_is_written(post, home, monkeypatch, folder):
    monkeypatch.setenv("HOME", str(home.parent))
    (home.parent / "link").symlink_to(home / "trained")
    assert "has seen the votes" in post(REWARD | {"base_model": f"{folder}/reward-1"}).text


def test_a_double_click_starts_one_training(post):
    assert [post(REWARD).status_code for _ in range(2)] == [201, 409]
    assert post(REWARD | {"filters": {"tag": "shop"}}).status_code == 201


def test_an_arena_on_kserve_says_where_to_train(post, settings, client, operator):
    settings.RINGSIDE_DEPLOYER = "kserve"
    response = post(REWARD)
    assert response.status_code == 409
    assert "export --layout preference" in response.text
    client.force_login(operator)
    page = client.get("/operate/trainings/").text
    assert "KServe" in page
    assert "Train a reward model" not in page


def test_cancelling_twice_changes_nothing_and_an_ended_training_is_refused(post):
    pk = post(REWARD).json()["id"]
    assert [post({}, f"{pk}/cancel/").json()["state"] for _ in range(2)] == ["cancelled"] * 2
    assert AuditEntry.objects.filter(action="cancel training").count() == 1
    assert post({}, f"{pk}/deploy/").status_code == 409
    Training.objects.update(state="failed")
    assert post({}, f"{pk}/cancel/").status_code == 409


def test_the_form_shows_a_fault_beside_its_field(client, operator):
    client.force_login(operator)
    form = {"kind": "reward", "reward-base_model": "org/base", "reward-until": "2026-03-31"}
    refused = client.post("/operate/trainings/", form | {"reward-epochs": "0"})
    assert list(refused.context["forms"]["reward"].errors) == ["epochs"]
    assert client.post("/operate/trainings/", form).status_code == 302
    assert Training.objects.get().filters == {"until": "2026-03-31"}
    assert "is doing just this" in client.post("/operate/trainings/", form).text


def reason_for(base):
    training = tick(start_training("reward", str(base), actor=None))
    assert (training.state, leftovers(training)) == ("failed", [])
    return training.reason


def test_too_few_votes_end_it(base):
    cast_votes(3)
    assert "found 3; collect more votes" in reason_for(base)


def test_a_base_that_will_not_fit_ends_it(base, settings):
    settings.RINGSIDE_MEMORY_BUDGET_GB = 0.5
    hosting.engines.cache_clear()
    assert reason_for(base).endswith("does not fit in this arena; choose a smaller base.")


def test_a_pickle_is_never_copied(base):
    (base / "model.safetensors").rename(base / "pytorch_model.bin")
    assert "only pickles" in reason_for(base)


def test_a_gated_base_says_how_to_give_a_token(hub):
    hub.gate_token = "hf_secret"
    assert "submit it with your token" in reason_for("owner/model")


def test_a_hub_that_stays_away_is_given_up_on(monkeypatch):
    def away(*_, **__):
        raise RetryableError("The hub did not answer.")

    monkeypatch.setattr(preparing, "resolve", away)
    training = start_training("reward", "org/base", actor=None)
    assert [tick(training).state for _ in range(4)] == ["queued"] * 3 + ["failed"]
    assert tick(training).reason.startswith("The hub did not answer (4 times in a row);")


def test_cancelling_stops_a_download(base, monkeypatch, post):
    def slow_fetch(source, folder, *, token, progress):
        folder.mkdir()
        post({}, f"{training.pk}/cancel/")
        progress(1, 100)
        pytest.fail("The download went on.")

    cast_votes(50)
    monkeypatch.setattr(preparing, "fetch", slow_fetch)
    monkeypatch.setattr(preparing, "REPORT_SECONDS", 0)
    training = start_training("reward", str(base), actor=None)
    training = tick(training)
    assert (training.state, leftovers(training)) == ("cancelled", [])


def test_the_privacy_page_says_that_votes_may_train_models(client):
    assert "votes may train models" in client.get("/privacy/").text
