import pytest

from arena.core.errors import InvalidInput
from arena.developers.account_deletion import delete_account
from arena.submissions.intake.creation import create_submission, resubmit
from arena.submissions.models import Submission
from tests.arena.submissions.harness import endpoint, fresh
from tests.support import new_secret

PRICE = {"input": 2.0, "output": 8.0}


@pytest.fixture
def mine(developer, server, settings):
    settings.RINGSIDE_ALLOWED_ENDPOINT_HOSTS = ["127.0.0.1"]
    recipe = endpoint(server.base_url, model_name="Old", price=PRICE)
    recipe["endpoint"]["api_key"] = "old-key"
    return create_submission(recipe, actor=developer)


@pytest.fixture
def patch(api, developer, mine):
    return lambda body: api(developer).patch(f"/api/v1/submissions/{mine}/", body, format="json")


def test_an_edit_makes_no_version_and_the_next_version_inherits_it(patch, mine, developer):
    answer = patch({"model_name": "New", "price": None, "endpoint": {"api_key": "new-key"}})
    assert (answer.json()["display_name"], Submission.objects.count()) == ("New", 1)
    later = resubmit(fresh(mine), {}, actor=developer)
    assert (later.model_name, later.price, later.secret.reveal()) == ("New", None, "new-key")


@pytest.mark.parametrize(
    "change",
    [
        {"system_prompt": "Hi"},
        {"generation_params": {"temperature": 0}},
        {"endpoint": {"model": "another"}},
        {"endpoint": {"base_url": "https://models.test/v1"}},
    ],
)
def test_an_edit_of_the_recipe_is_refused_whole(patch, mine, change):
    answer = patch({"model_name": "New"} | change)
    assert (answer.status_code, "Resubmit to change it" in answer.text) == (400, True)
    assert fresh(mine).model_name == "Old"


@pytest.mark.parametrize(
    "change",
    [{"price": {"input": 1}}, {"capabilities": ["magic"]}, {"hf_auth_token": "x"}, {"status": "x"}],
)
def test_a_faulty_edit_is_refused_by_field(patch, change):
    assert patch(change).json().keys() == change.keys()


def test_a_developer_cannot_move_a_webhook_to_a_private_address(patch, server):
    webhook = {"url": server.function_url("hook"), "secret": new_secret()}
    assert patch({"webhook": webhook}).json() == {"webhook": {"url": ["Use a public address."]}}


def test_the_page_changes_only_what_was_changed(client, developer, mine):
    client.force_login(developer)
    form = {"model_name": "Old", "price.input": "2", "price.output": "9", "capabilities.json": "on"}
    assert client.post(f"/edit/{mine}/", form).status_code == 302
    mine = fresh(mine)
    assert (mine.price["output"], mine.capabilities, mine.secret.reveal()) == (
        9,
        ["json"],
        "old-key",
    )


def test_a_system_prompt_is_shown_to_its_owner_alone(api, client, developer, rival, mine):
    new = resubmit(mine, {"system_prompt": "Answer in riddles."}, actor=developer)
    seen = [
        api(user).get(f"/api/v1/submissions/{new}/").json() for user in (developer, rival, None)
    ]
    assert [each["system_prompt"] for each in seen] == ["Answer in riddles.", None, None]
    for tab in ("details", "versions"):
        page = client.get(f"/submissions/{new}/?tab={tab}").text
        assert ("system_prompt" in page, "riddles" in page) == (True, False)


def test_a_developer_gives_a_shared_engine_only_template_variables(developer):
    def with_extra(**extra):
        return {"model_repo": "org/model", "generation_params": {"extra_body": extra}}

    assert create_submission(with_extra(chat_template_kwargs={"a": 1}), actor=developer).pk
    with pytest.raises(InvalidInput, match="only operators"):
        create_submission(with_extra(id_slot=0), actor=developer)


def test_the_values_of_an_extra_body_are_shown_to_its_owner_alone(
    api, client, developer, rival, mine
):
    extra = {"data_sources": [{"key": "hunter2"}]}
    new = resubmit(mine, {"generation_params": {"extra_body": extra}}, actor=developer)
    url = f"/api/v1/submissions/{new}/"
    seen = [api(user).get(url).json()["generation_params"] for user in (developer, rival, None)]
    assert [each["extra_body"] for each in seen] == [extra, *[{"data_sources": "private"}] * 2]
    assert "hunter2" not in api().get("/api/v1/submissions/").text
    for tab in ("details", "versions"):
        page = client.get(f"/submissions/{new}/?tab={tab}").text
        assert ("data_sources" in page, "hunter2" in page) == (True, False)


def test_an_extra_body_goes_with_its_owners_account(developer, mine):
    params = {"extra_body": {"key": "hunter2"}}
    resubmit(mine, {"generation_params": params}, actor=developer)
    delete_account(developer)
    assert "hunter2" not in str(list(Submission.objects.values("sent", "generation_params")))
