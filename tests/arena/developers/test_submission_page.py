import re
from urllib.parse import unquote, urljoin

import pytest
from django.urls import resolve, reverse
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from arena.battles.models import Comment, Conversation
from arena.submissions.external import external_models
from arena.submissions.models import Submission
from tests.arena.battles.factories import make_battle, make_live_vote, make_vote, make_voter
from tests.arena.submissions.factories import NOWHERE, make_submission
from tests.scripted_server import ScriptedServer

PAGE = "/submissions/alpha_v1/"
PRIVATE_TABS = ["playground", "battles", "pipeline"]


@pytest.fixture
def beta(db):
    return make_submission("beta")


@pytest.fixture
def fetching(developer):
    columns = {"status": "pending", "submission_type": "basic", "waiting_for": "Number 2 in line."}
    submission = make_submission("alpha", owner=developer, **columns)
    submission.stage_runs.create(run=1, stage="fetch", state="running", log="A private line")
    return submission


@pytest.mark.parametrize("name", ["org/model 7B", "<b>x</b>", "../up", "/mnt/m/", "a?b#c%20"])
def test_an_imported_models_page_opens(client, db, name):
    external_models([name])
    response = client.get(urljoin("/", reverse("developers:submission", args=[name])))
    assert response.context["submission"].submission_id == name
    assert "<b>x" not in response.text


@given(st.text("a./~ %?\n", min_size=1))
def test_any_id_survives_a_browsers_reading_of_its_address(name):
    path = urljoin("http://arena/", reverse("developers:submission", args=[name]))
    assert resolve(unquote(path.removeprefix("http://arena"))).kwargs["submission_id"] == name


@pytest.mark.parametrize("tab", ["overview", "details", "versions", *PRIVATE_TABS])
def test_no_tab_shows_a_key_or_an_address(owner, alpha, tab):
    response = owner.get(PAGE, {"tab": tab})
    assert response.status_code == 200
    assert "a-secret-key" not in response.text
    assert NOWHERE not in response.text


@pytest.mark.parametrize("tab", PRIVATE_TABS)
def test_some_tabs_are_the_owners(client, alpha, rival, tab):
    assert client.get(PAGE, {"tab": tab}).url.startswith("/accounts/login/")
    client.force_login(rival)
    assert client.get(PAGE, {"tab": tab}).status_code == 403


def test_a_stranger_sees_the_place_in_line_and_no_log(client, fetching):
    for path in (PAGE, "/progress/alpha_v1/"):
        assert "Number 2 in line." in client.get(path).text
        assert "A private line" not in client.get(path).text


def test_progress_is_sent_only_when_it_changed(owner, fetching):
    found = re.search('hx-get="(/progress/.*?)".*"X-Version": "(.+?)"', owner.get(PAGE).text)
    poll, headers = found[1], {"X-Version": found[2]}
    assert owner.get(poll, headers=headers).status_code == 204
    fetching.stage_runs.update(bytes_done=5, bytes_total=20)
    assert '<progress value="5" max="20"' in owner.get(poll, headers=headers).text


def test_the_page_reloads_when_the_stages_end(owner, alpha):
    assert owner.get("/progress/alpha_v1/")["HX-Refresh"] == "true"


def test_an_action_keeps_its_reason_and_a_repeat_is_explained(owner, alpha):
    for _ in range(2):
        form = {"action": "deactivate", "reason": "Too slow."}
        response = owner.post("/lifecycle/alpha_v1/", form, follow=True)
    assert "cannot be deactivated" in response.text
    assert alpha.status_changes.get().reason == "Too slow."


@pytest.mark.parametrize("route", ["lifecycle", "playground", "submit/from"])
def test_a_rival_can_do_nothing(client, alpha, rival, route):
    client.force_login(rival)
    assert client.post(f"/{route}/alpha_v1/", {"action": "deactivate"}).status_code == 403


def results(owner, only=""):
    return owner.get(PAGE, {"tab": "battles", "only": only}).context["results"]


def test_a_battle_is_told_from_the_submissions_side(owner, alpha, beta):
    Comment.objects.create(vote=make_live_vote(beta, alpha, "b"), text="Livelier.")
    make_live_vote(alpha, beta, "b")
    [won] = results(owner, "won")
    assert (won.verdict, won.comment, won.exchanges[0].own_reply) == ("Won", "Livelier.", "Hey.")
    assert [result.verdict for result in results(owner, "lost")] == ["Lost"]


def test_a_battle_stays_hidden_until_its_voter_knows_the_models(owner, alpha, beta):
    make_battle(alpha, beta)
    picks = Conversation.objects.create(voter=make_voter(), mode="pick")
    make_vote(alpha, beta, battle=make_battle(alpha, beta, conversation=picks))
    assert results(owner) == []
    Conversation.objects.update(ended_at=timezone.now())
    assert len(results(owner)) == 1


def test_nothing_tells_who_voted(owner, alpha, beta, rival):
    vote = make_live_vote(alpha, beta, voter=make_voter(user=rival), excluded_reason="own_model")
    page = owner.get(PAGE, {"tab": "battles"}).text
    assert "Not counted" in page
    for trace in ("rival", str(vote.battle.conversation_id), vote.key, vote.explanation):
        assert trace not in page


def test_versions_say_what_changed_across_a_new_name(client, alpha):
    make_submission("gamma", model="alpha", previous=alpha, params={"top_k": 5})
    newest, _ = client.get("/submissions/gamma_v1/?tab=versions").context["versions"]
    assert newest.changes == [("model_repo", "alpha", "gamma"), ("top_k", "40", "5")]


def test_the_details_hold_the_apis_fields(client, api, alpha):
    Submission.objects.update(model_name="Alpha")
    page = client.get(PAGE, {"tab": "details"}).text
    fields = [name for name, value in api().get(f"/api/v1{PAGE}").json().items() if value]
    told_otherwise = {"generation_params", "activated_at"}
    assert [
        name for name in fields if f"<dt>{name}" not in page and name not in told_otherwise
    ] == []


@pytest.mark.parametrize(("model", "shown"), [("echo", "model-input"), ("error", "still below")])
def test_the_playground_shows_the_input_or_keeps_the_message(owner, developer, model, shown):
    with ScriptedServer() as server:
        make_submission("alpha", url=server.base_url, model=model, owner=developer)
        page = owner.post("/playground/alpha_v1/", {"message": "<script>hello"}).text
    assert shown in page
    assert "&lt;script&gt;hello" in page
    assert "<script>" not in page


@pytest.mark.parametrize("history", ["{", "[1]", '"text"', "[" * 5000])
def test_a_damaged_history_is_named(owner, alpha, history):
    response = owner.post("/playground/alpha_v1/", {"message": "Hi", "history": history})
    assert "history" in response.context["form"].errors
    assert "Start over</a>" in response.text


def test_progress_is_in_the_units_of_the_log(owner, fetching):
    fetching.stage_runs.update(bytes_done=270_000_000, bytes_total=2_000_000_000)
    assert "270 MB of 2.0 GB" in owner.get(PAGE, {"tab": "pipeline"}).text
