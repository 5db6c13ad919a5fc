import pytest

from arena.core.models import AuditEntry
from arena.providers.models import Provider
from arena.submissions.models import Submission
from tests.arena.submissions.factories import make_submission
from tests.arena.submissions.harness import endpoint, fresh
from tests.scripted_providers import KEY, REPLY, DatedAzure

HELLO = {"chat_history": [{"sender": "User", "message": "Hello"}]}


@pytest.fixture
def call(api, operator):
    client = api(operator)
    return lambda method, route, body=None: getattr(client, method)(
        f"/api/v1/{route}", body, format="json"
    )


def through(provider="work", model="gpt-4.1", **fields):
    address = {"provider": provider, "model": model}
    return {"submission_type": "endpoint", "model_repo": model, "endpoint": address} | fields


def test_a_presets_name_and_a_key_are_enough(call):
    assert call("post", "providers/", {"name": "groq", "api_key": KEY}).json()["preset"] == "groq"
    assert Provider.objects.get().base_url.reveal() == "https://api.groq.com/openai/v1"


def test_no_answer_or_log_shows_a_providers_secrets(call, openai):
    secrets = {"base_url": openai.base_url, "api_key": KEY, "headers": {"X-Team": "t3am-token"}}
    answers = [call("post", "providers/", {"name": "work", **secrets})]
    answers += [call("patch", "providers/work/", secrets), call("get", "providers/")]
    assert [each.status_code for each in answers] == [201, 200, 200]
    shown = str([each.content for each in answers] + list(AuditEntry.objects.values()))
    assert not any(secret in shown for secret in (KEY, "t3am-token", "127.0.0.1"))


@pytest.mark.parametrize(
    ("fields", "faulty"),
    [
        ({"name": "work"}, "name"),
        ({"name": "a/b"}, "name"),
        ({"preset": "nonesuch"}, "preset"),
        ({"base_url": None}, "base_url"),
        ({"base_url": "ftp://models.test"}, "base_url"),
        ({"preset": "openai"}, "api_key"),
        ({"api_key": "a\r\nHost: b"}, "api_key"),
        ({"headers": {"Host": "elsewhere.test"}}, "headers"),
        ({"headers": {"X-A": "a\nb"}}, "headers"),
        ({"monthly_budget_usd": -1}, "monthly_budget_usd"),
    ],
)
def test_a_faulty_provider_is_refused_by_field(call, provider, openai, fields, faulty):
    answer = call("post", "providers/", {"name": "new", "base_url": openai.base_url} | fields)
    assert (answer.status_code, list(answer.json())) == (400, [faulty])


def test_it_lists_what_it_offers(call, provider, openai):
    offered = call("get", "providers/work/models/").json()["results"]
    assert tuple(model["id"] for model in offered) == openai.models


def test_a_listing_with_a_wrong_key_gives_the_providers_reason(call, provider, openai):
    openai.key = "another"
    answer = call("get", "providers/work/models/")
    assert answer.status_code == 502
    assert "Incorrect API key provided" in answer.json()["detail"]


def test_chosen_models_are_deployed_once_however_often_they_are_sent(
    workers, call, provider, openai
):
    for _ in range(2):
        assert call("post", "providers/work/models/", {"models": openai.models}).status_code == 201
        workers.drain()
    assert list(provider.submissions.values_list("status", flat=True)) == ["deployed"] * 3


def test_one_faulty_choice_submits_none(call, provider):
    call("patch", "providers/work/", {"monthly_budget_usd": 5})
    models = [{"id": "gpt-4.1", "price": {"input": 2, "output": 8}}, "o4-mini"]
    assert list(call("post", "providers/work/models/", {"models": models}).json()) == [
        "o4-mini.price"
    ]
    assert not Submission.objects.exists()


def test_a_new_key_serves_the_same_submission(submit, call, provider, openai):
    chat = f"submissions/{submit(through())}/chat/"
    openai.key = "sk-rotated"
    assert call("post", chat, HELLO).status_code == 502
    call("patch", "providers/work/", {"api_key": "sk-rotated"})
    assert call("post", chat, HELLO).json()["model_output"] == REPLY


def test_a_wrong_key_fails_the_pipeline_with_the_providers_reason(
    submit, workers, provider, openai
):
    openai.key = "another"
    submission = submit(through())
    workers.settle()
    submission = fresh(submission)
    assert (submission.status, "Incorrect API key" in submission.status_reason) == ("failed", True)
    assert KEY[:8] not in submission.status_reason + str(list(submission.stage_runs.values()))


def test_a_developer_cannot_spend_the_arenas_key(api, developer, provider):
    answer = api(developer).post("/api/v1/submissions/", through(), format="json")
    assert answer.json() == {"endpoint": {"provider": ["Only operators may use a saved provider."]}}


def test_a_providers_key_cannot_be_sent_to_another_url(call, provider, server):
    recipe = through()
    recipe["endpoint"]["base_url"] = server.base_url
    assert list(call("post", "submissions/", recipe).json()["endpoint"]) == ["base_url"]
    assert list(call("patch", "providers/work/", {"base_url": server.base_url}).json()) == [
        "api_key"
    ]


def test_a_provider_in_use_keeps_its_url_and_cannot_be_deleted(call, provider, server):
    make_submission(provider=provider)
    moved = call("patch", "providers/work/", {"base_url": server.base_url, "api_key": KEY})
    assert "model_v1" in moved.json()["base_url"][0]
    assert call("delete", "providers/work/").status_code == 409


def test_a_provider_whose_models_are_torn_down_can_be_deleted(call, provider):
    submission = make_submission(provider=provider, status="torndown")
    assert call("delete", "providers/work/").status_code == 204
    assert fresh(submission).provider is None


def test_a_new_version_keeps_its_provider_until_it_is_given_a_url(call, provider, server):
    call("post", "submissions/", through())
    again = "submissions/gpt-4-1_v1/resubmit/"
    assert call("post", again, {"system_prompt": "Hi"}).json()["provider"] == "work"
    moved = call("post", again, {"endpoint": {"base_url": server.base_url}}).json()
    assert moved["provider"] is None
    assert not Submission.objects.get(submission_id=moved["submission_id"]).secret


def test_an_address_pasted_from_azure_works_and_its_header_is_inherited(submit, workers, call):
    with DatedAzure() as azure:
        recipe = endpoint(azure.base_url.replace("?", "/chat/completions?"), "our-deployment")
        recipe["endpoint"]["headers"] = {"api-key": KEY}
        first = submit(recipe)
        answer = call("post", f"submissions/{first}/resubmit/", {})
        workers.drain()
    assert list(Submission.objects.values_list("status", flat=True)) == ["deployed"] * 2
    assert KEY not in str([first.sent, answer.content])
