"""What is deployed after a training, and what is kept."""

import shutil

import pytest
from django.utils import timezone

from arena.core.errors import InvalidInput
from arena.core.models import AuditEntry
from arena.submissions.availability import battle_ready
from arena.submissions.lifecycle import actions
from arena.submissions.lookup import find_submission
from arena.training import outcomes
from arena.training.folders import job_of, model_folder
from arena.training.models import Training
from tests.arena.submissions.harness import endpoint, fresh
from tests.arena.training.harness import POOR, finish, leftovers, tick

pytestmark = pytest.mark.slow


@pytest.fixture
def post(api, operator):
    def run(training, action, **body):
        return api(operator).post(f"/api/v1/trainings/{training.pk}/{action}/", body)

    return run


def test_a_good_reward_model_is_a_helper_until_it_is_torn_down(train, workers, operator, client):
    training = finish(train())
    workers.drain()
    helper = fresh(training.submission)
    assert (helper.submission_type, helper.status, helper.owner) == ("reward", "deployed", operator)
    assert (training.accuracy, training.length_baseline, training.reason) == (0.9, 0.55, "")
    assert "accuracy was 90.0%, against 55.0%" in client.get(f"/submissions/{helper}/").text
    with pytest.raises(InvalidInput, match="has seen the votes"):
        train("reward", helper)

    Training.objects.update(finished_at=timezone.now() - outcomes.KEPT_FOR)
    outcomes.discard_unused_models()
    assert leftovers(training) == [model_folder(training)]
    actions.teardown(helper, actor=None)
    workers.drain()
    outcomes.discard_unused_models()
    assert leftovers(training) == []


def test_a_model_in_use_outlasts_a_move_of_the_home(train, home, settings):
    training = finish(train())
    settings.RINGSIDE_HOME = home.rename(home.with_name("moved"))
    outcomes.discard_unused_models()
    assert leftovers(training) == [model_folder(training)]


def test_a_poor_one_is_deployed_only_if_an_operator_insists(train, post):
    training = finish(train(), POOR)
    assert (training.state, training.submission) == ("done", None)
    assert "50% ± 4% on 40 held-out votes" in training.reason
    assert post(training, "best-of", submission_id="warm_v1").status_code == 409
    outcomes.discard_unused_models()
    answers = [post(training, "deploy").json() for _ in range(2)]
    made = {(each["submission_id"], each["reason"]) for each in answers}
    assert made == {(f"reward-{training.pk}_v1", None)}
    assert AuditEntry.objects.filter(action="deploy training anyway").count() == 1


def test_a_model_that_nobody_deploys_is_deleted(train, post):
    training = finish(train(), POOR)
    Training.objects.update(finished_at=timezone.now() - outcomes.KEPT_FOR)
    outcomes.discard_unused_models()
    assert (leftovers(training), post(training, "deploy").status_code) == ([], 409)


def test_one_click_submits_one_twin_with_best_of_four(
    train, submit, server, post, client, operator
):
    plain = submit(endpoint(server.base_url, generation_params={"top_p": 0.9}))
    greedy = submit(endpoint(server.base_url, "beta", generation_params={"temperature": 0}))
    training = finish(train())
    client.force_login(operator)
    pressed = client.post(f"/operate/trainings/{training.pk}/best-of/", {"submission_id": plain})
    assert pressed.url == "/submissions/alpha_v2/"
    assert post(training, "best-of", submission_id=str(plain)).json()["submission_id"] == "alpha_v2"
    twin = find_submission("alpha_v2")
    assert (twin.previous, twin.reward_model) == (plain, training.submission)
    assert twin.model_name == "alpha, best of 4"
    assert twin.generation_params == plain.generation_params | {"best_of": 4}
    assert "temperature of 0" in post(training, "best-of", submission_id=str(greedy)).text


def test_an_adapter_enters_as_a_new_model_with_its_lineage(train, submit, base, workers, client):
    parent = submit(
        {"model_repo": str(base), "model_name": "<b>Wren", "system_prompt": "Be brief."}
    )
    shutil.rmtree(base)  # The store's copy is what runs, and so what is trained.
    training = train("dpo", parent)
    assert job_of(training).pairs()[0].prompt[0] == {"role": "system", "content": "Be brief."}
    training = finish(training, POOR)
    workers.drain()
    child = fresh(training.submission)
    assert list(battle_ready()) == [parent, child]
    assert (str(child), child.deployment) == (f"dpo-{training.pk}_v1", parent.deployment)
    page = client.get(f"/submissions/{child}/").text
    assert "trained by DPO on 120 of this arena" in page
    assert f'href="/submissions/{parent}/"' in page
    assert "<b>Wren" not in page
    with pytest.raises(InvalidInput, match="is an adapter"):
        train("dpo", child)


def test_dpo_refuses_a_base_that_would_be_served_otherwise_than_trained(train, host):
    with pytest.raises(InvalidInput, match="has a formatter"):
        train("dpo", host(formatter="chatml"))


def test_an_adapter_that_cannot_be_submitted_is_kept(train, host, submit, base, workers, post):
    helper = host("helper", submission_type="reward")
    parent = submit({"model_repo": str(base), "reward_model": str(helper)})
    training = train("dpo", parent)
    for submission in (parent, helper):
        actions.deactivate(submission, actor=None)
    training = finish(training)
    assert (training.state, training.submission) == ("done", None)
    assert "could not be submitted" in training.reason
    actions.activate(helper, actor=None)
    assert post(training, "deploy").status_code == 200
    assert tick(training).submission.reward_model == helper
