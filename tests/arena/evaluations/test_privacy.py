import pytest

from arena.evaluations.configuration import update_setup
from arena.evaluations.models import PromptSet, Run
from arena.evaluations.sets.library import add_output_set, add_prompt_set, set_public
from arena.submissions.models import Submission
from tests.arena.evaluations.factories import evaluate, upload

ROWS = [{"instruction": "Held-out riddle", "output": "Stored answer"}]
TEXTS = ["Held-out riddle", "A good", "Stored answer"]


@pytest.fixture
def run(alpha):
    outputs = add_output_set(upload(ROWS), actor=None)
    prompts = add_prompt_set(upload(ROWS), actor=None)
    setup = {"baseline": None, "baseline_outputs": outputs, "win_rate_prompts": prompts}
    update_setup(setup, actor=None)
    return evaluate("win_rate", alpha)


def shown(client, run):
    paths = ["/evaluations/", f"/evaluations/{run.pk}/", "/submissions/alpha_v1/"]
    pages = "".join(client.get(path).text for path in [*paths, "/api/v1/submissions/alpha_v1/"])
    return [text for text in TEXTS if text in pages]


def test_visitors_read_each_set_only_while_it_is_public(client, run):
    assert shown(client, run) == []
    set_public(run.baseline_outputs, True, actor=None)
    assert shown(client, run) == []
    set_public(run.prompt_set, True, actor=None)
    assert shown(client, run) == TEXTS
    set_public(run.baseline_outputs, False, actor=None)
    assert shown(client, run) == TEXTS[:2]


def test_an_operator_reads_private_sets(client, operator, run):
    client.force_login(operator)
    assert shown(client, run) == TEXTS


@pytest.mark.parametrize("public", ["prompt_set", "baseline_outputs"])
def test_a_fault_that_may_quote_a_private_set_is_kept_from_the_submitter(
    client, developer, run, public
):
    Submission.objects.update(owner=developer)
    set_public(getattr(run, public), True, actor=None)
    Run.objects.update(error="Refused: Secret")
    client.force_login(developer)
    assert "Secret" not in client.get(f"/evaluations/{run.pk}/").text


@pytest.mark.parametrize("sets", ["prompt-sets", "output-sets"])
def test_the_api_marks_one_version_at_a_time(api, operator, sets):
    client, route = api(operator), f"/api/v1/evaluations/{sets}/"
    first = client.post(route, {"file": upload(ROWS), "public": True}, format="multipart").json()
    other = upload([{"instruction": "Another", "output": ""}])
    second = client.post(route, {"file": other}, format="multipart").json()
    assert (first["public"], second["public"]) == (True, False)
    assert client.patch(f"{route}{second['id']}/", {"public": True}).json()["public"]
    assert client.get(f"{route}{second['id']}/").json()["public"]


def test_the_page_uploads_a_private_set_and_publishes_it(client, operator):
    client.force_login(operator)
    client.post(
        "/evaluations/manage/", {"form": "upload", "holds": "prompts", "file": upload(ROWS)}
    )
    stored = PromptSet.objects.get(public=False)
    page = client.post(f"/evaluations/sets/prompts/{stored.pk}/", {"public": "true"}, follow=True)
    assert "set v1 is public." in page.text
    assert not PromptSet.objects.filter(public=False).exists()
