import shutil
from datetime import timedelta

import pytest
from django.db import OperationalError
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from arena.core.audit import record_action
from arena.core.policy import POLICY_FIELDS, current_policy, update_policy
from arena.evaluations.configuration import update_setup
from arena.leaderboard.templatetags.leaderboard import model_link
from arena.operations import probes
from arena.operations.heartbeats import queue_health, record_heartbeat
from arena.operations.models import Heartbeat, MemoryReading
from arena.operations.overview import votes_by_hour
from arena.submissions.lifecycle.actions import deactivate
from arena.submissions.models import Artifact, Deployment, Status, Submission
from tests.arena.battles.factories import make_live_vote, make_vote
from tests.arena.submissions.factories import make_submission


@pytest.fixture
def desk(client, operator):
    client.force_login(operator)
    return client


@pytest.fixture
def pair(db):
    return make_submission("kestrel"), make_submission("marlin")


@pytest.fixture
def deployment(db):
    deployment = Deployment.objects.create(
        name="m-wren",
        artifact=Artifact.objects.create(key="wren", source={}, info={}),
        engine="transformers",
        state="starting",
        detail="It was killed.",
        placement={"memory_bytes": 2_000_000_000},
    )
    MemoryReading.objects.create(deployment=deployment, resident_bytes=700_000_000)
    make_submission("wren", deployment=deployment)


def link_to(submission_id):
    return model_link(Submission.objects.get(submission_id=submission_id))


def test_the_dashboard_shows_what_needs_an_operator(desk, pair, deployment):
    make_submission("slow", status=Status.PENDING, waiting_for="Number 1 in line.")
    make_submission("broken", status=Status.FAILED, status_reason="It holds <b>pickles</b>.")
    record_heartbeat("quick")
    page = desk.get("/operate/").text
    for words in [
        "700 MB in use, 2.0 GB reserved",
        "It was killed.",
        f"{link_to('wren_v1')} is not answering",
        "Number 1 in line.",
        "It holds &lt;b&gt;pickles",
        "No job has run on the slow queue",
    ]:
        assert words in page
    assert "on the quick queue" not in page


def test_a_queue_falls_silent_after_a_minute(db):
    record_heartbeat("quick")
    Heartbeat.objects.create(queue="slow", seen_at=timezone.now() - timedelta(seconds=90))
    assert [(each.queue, each.is_working) for each in queue_health()] == [
        ("quick", True),
        ("slow", False),
    ]


def test_votes_an_hour_are_those_cast_here(pair):
    now = timezone.now()
    for minutes in (1, 59, 61, 23 * 60 + 30, 25 * 60):
        make_live_vote(*pair, created_at=now - timedelta(minutes=minutes))
    make_vote(*pair)
    assert [count for _, count in votes_by_hour()] == [1, *[0] * 21, 1, 2]


@pytest.mark.parametrize(
    ("back", "landing"),
    [("/operate/", "/operate/"), ("//evil.example/", "/submissions/marlin_v1/")],
)
def test_an_action_returns_only_to_a_page_of_this_site(desk, pair, back, landing):
    response = desk.post("/lifecycle/marlin_v1/", {"action": "protect", "next": back})
    assert response["Location"] == landing
    found = desk.get("/operate/submissions/?status=protected").context["page"]
    assert list(found) == [pair[1]]


def test_the_policy_form_saves_all_or_nothing(desk, api, operator):
    values = {name: getattr(current_policy(), name) or "" for name in POLICY_FIELDS}
    refused = desk.post("/operate/policy/", values | {"keep_best": 1, "confidence": "nan"})
    assert set(refused.context["form"].errors) == {"keep_best", "confidence"}
    desk.post("/operate/policy/", values | {"keep_best": 5})
    [entry] = api(operator).get("/api/v1/audit/?search=policy").json()["results"]
    assert (entry["actor"], entry["detail"]) == ("operator", "keep_best: 3 → 5")


def test_the_audit_log_is_searched_word_by_word(desk, developer):
    record_action(developer, "deactivate submission", target="kestrel_v1", detail="100% <done>")
    record_action(developer, "activate submission", target="marlin_v1")
    page = desk.get("/operate/audit/", {"search": "developer %"})
    assert [entry.target for entry in page.context["page"]] == ["kestrel_v1"]
    assert "&lt;done&gt;" in page.text


def test_the_api_has_the_dashboards_figures(api, operator, pair, deployment):
    make_live_vote(*pair)
    status = api(operator).get("/api/v1/status/").json()
    assert (status["models_ready"], status["votes_last_hour"]) == (2, 1)
    [deployment] = api(operator).get("/api/v1/deployments/").json()["results"]
    assert (deployment["resident_bytes"], deployment["submissions"]) == (700_000_000, ["wren_v1"])


def test_metrics_parse_and_no_client_can_add_labels(api, operator, pair, deployment):
    api().get("/api/v1/submissions/kestrel_v1/")
    api().generic("BREW", "/no/such/page/")
    text = api(operator).get("/metrics", HTTP_ACCEPT="application/openmetrics-text").text
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert samples["ringside_submissions", "deployed"] == 3
    assert samples["ringside_server_memory_bytes", "m-wren"] == 700_000_000
    route = "/api/v1/submissions/<str:submission_id>/"
    assert samples["ringside_http_requests_total", "GET", route, "200"] >= 1
    assert not any(word in text for word in ("BREW", "such/page", "kestrel"))


def test_a_process_is_not_ready_until_the_database_is_migrated(client, db, monkeypatch):
    monkeypatch.setattr(probes, "_is_migrated", False)
    with monkeypatch.context() as patch:
        patch.setattr(probes, "has_pending_migrations", lambda: True)
        assert "ringside migrate" in client.get("/readyz").json()["detail"]
        assert client.get("/healthz").status_code == 200
    assert client.get("/readyz").json() == {"status": "ok"}


def test_a_process_is_not_ready_while_the_disk_is_full(client, db, monkeypatch):
    full = shutil.disk_usage(".")._replace(free=0)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda folder: full)
        answer = client.get("/readyz")
        assert (answer.status_code, answer.json()["detail"]) == (503, "The disk is full.")
    assert client.get("/readyz").status_code == 200


@pytest.mark.parametrize("path", ["/leaderboard/", "/api/v1/leaderboard/"])
def test_a_database_outage_is_a_503_that_hides_its_cause(desk, monkeypatch, path):
    def fail(*_):
        raise OperationalError("password authentication failed")

    monkeypatch.setattr("django.db.backends.utils.CursorWrapper._execute", fail)
    response = desk.get(path)
    monkeypatch.undo()
    assert (response.status_code, "database is not available" in response.text) == (503, True)
    assert "password" not in response.text


def test_the_docs_page_can_load_its_schema_behind_sign_in(desk, settings):
    settings.RINGSIDE_REQUIRE_SIGN_IN = True
    assert "/api/v1/policy/" in desk.get("/api/v1/schema/?format=json").json()["paths"]


def test_the_dashboard_says_when_a_setting_holds_models_or_evaluations_up(desk, pair):
    update_setup({"judge": pair[0]}, actor=None)
    deactivate(pair[0], actor=None)
    update_policy({"min_family_friendly_score": 0.5}, actor=None)
    page = desk.get("/operate/").text
    assert "The safety threshold keeps 1 model out" in page
    assert f"{link_to('kestrel_v1')} is not running" in page


def test_the_dashboard_is_sent_only_when_it_changed(desk, monkeypatch):
    now = timezone.now()
    monkeypatch.setattr(timezone, "now", lambda: now)  # Its chart moves on each minute.
    make_submission("slow", status=Status.PENDING)
    headers = {"HX-Request": "true", "X-Version": desk.get("/operate/").context["version"]}
    assert desk.get("/operate/", headers=headers).status_code == 204
    make_submission("slower", status=Status.PENDING)
    assert "slower" in desk.get("/operate/", headers=headers).text
