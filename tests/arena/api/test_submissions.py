from datetime import UTC, datetime

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from arena.core.encryption import Secret
from arena.submissions.external import external_models
from arena.submissions.lifecycle import actions
from tests.arena.submissions.factories import NOWHERE, make_submission
from tests.arena.submissions.harness import endpoint
from tests.scripted_server import ScriptedServer
from tests.support import new_secret

URL = "/api/v1/submissions/"
CHAT = {
    "memory": "She keeps bees.",
    "prompt": "A garden.",
    "bot_name": "Ada",
    "user_name": "Bo",
    "chat_history": [{"sender": "Ada", "message": "Hello."}, {"sender": "Bo", "message": "Hi!"}],
}
OWNERS_ROUTES = [
    *(("get", route) for route in ("logs", "events")),
    *(("post", route) for route in ("chat", "resubmit", *actions.ACTIONS)),
]


@pytest.fixture(scope="module")
def server():
    with ScriptedServer() as scripted:
        yield scripted


def listed(client, query=""):
    return [row["submission_id"] for row in client.get(URL + query).json()["results"]]


def test_a_new_submission_comes_back_pending_with_every_field(api, developer):
    sent = {"model_repo": "some-organisation/A-Model", "generation_params": {"top_p": 0.9}}
    response = api(developer).post(URL, sent)
    expected = {
        "submission_id": "some-organisation-a-model_v1",
        "display_name": "some-organisation-a-model_v1",
        "submission_type": "basic",
        "status": "pending",
        "developer_uid": "developer",
        "is_internal_developer": False,
        "model_group": "some-organisation/A-Mode",
        "language_model": "some-organisation/A-Model",
        "ranking_group": "single",
        "best_of": 1,
        "max_input_tokens": None,
        "max_output_tokens": None,
        "gpu_counts": {},
        "latencies": [],
        "attempts": 1,
        "provisional": True,
    }
    expected |= dict.fromkeys(("num_battles", "num_wins", "num_ties", "num_losses"), 0)
    expected |= dict.fromkeys(
        (
            *("rank", "rank_best", "rank_worst", "win_ratio", "celo_rating"),
            *("elo_rating", "elo_lower", "elo_upper", "formatter", "reward_model", "endpoint"),
            *("model_architecture", "model_num_parameters", "model_size", "stress_check"),
            *("throughput_3p7s", "family_friendly_score", "family_friendly_standard_error"),
            "stay_in_character",
        )
    )
    assert response.status_code == 201
    assert {name: response.json()[name] for name in expected} == expected
    assert response.json()["generation_params"]["top_p"] == 0.9


def test_dates_and_sizes_are_derived(api):
    night = datetime(2025, 3, 1, 5, tzinfo=UTC)
    make_submission(created_at=night, model_num_parameters=22247282688, model_name="Pet")
    row = api().get(f"{URL}model_v1/").json()
    assert (row["us_pacific_date"], row["model_size"]) == ("2025-02-28", "22B")
    assert row["display_name"] == "Pet"


def test_a_blend_shows_its_members(api, operator):
    members = [{"submission_id": str(make_submission(name)), "weight": 2} for name in "ab"]
    sent = {"submission_type": "blend", "model_repo": "mix", "members": members}
    row = api(operator).post(URL, sent).json()
    assert (row["ranking_group"], row["members"], row["best_of"]) == ("blended", members, None)


def test_a_400_names_every_fault(api, developer):
    sent = {"generation_params": {"temperature": -1, "top_p": 2}, "colour": "red"}
    response = api(developer).post(URL, sent)
    assert response.status_code == 400
    assert response.json().keys() == {"model_repo", "generation_params", "colour"}
    assert response.json()["generation_params"].keys() == {"temperature", "top_p"}


@pytest.mark.parametrize(
    "route", ["", "model_v1/resubmit/", "model_v1/deactivate/", "model_v1/chat/"]
)
def test_a_body_that_is_no_object_is_a_400(api, operator, route):
    make_submission()
    assert api(operator).post(URL + route, ["text"]).status_code == 400


def test_a_stranger_cannot_submit(api):
    assert api().post(URL, {"model_repo": "org/model"}).status_code == 401


def test_no_response_holds_a_secret_or_an_address(api, operator):
    client, secret = api(operator), new_secret()
    keyed = {"base_url": NOWHERE, "model": "m", "api_key": "sk-key"}
    signed = {"url": f"{NOWHERE}/hook", "secret": secret}
    recipes = [
        endpoint(NOWHERE, endpoint=keyed, webhook=signed),
        {"submission_type": "function", "model_repo": "f", "function": signed},
        {"model_repo": "org/model", "hf_auth_token": "hf_token"},
    ]
    responses = [client.post(URL, recipe) for recipe in recipes]
    for name in listed(client):
        responses += [client.get(f"{URL}{name}/{route}") for route in ("", "logs/", "events/")]
        responses.append(client.post(f"{URL}{name}/resubmit/"))
    assert {response.status_code for response in responses} == {200, 201}
    text = "".join(response.text for response in responses)
    assert not [each for each in ("sk-key", secret, "hf_token", "127.0.0.1") if each in text]


def test_the_list_can_be_filtered(api, developer, rival):
    make_submission("a", owner=developer)
    make_submission("b", owner=developer, status="failed")
    make_submission("c", owner=rival)
    assert listed(api()) == ["c_v1", "b_v1", "a_v1"]
    assert listed(api(), "?status=deployed&developer=developer") == ["a_v1"]
    assert listed(api(rival), "?mine=true") == ["c_v1"]
    assert api().get(f"{URL}?mine=true").status_code == 401
    assert api().get(f"{URL}?status=asleep").status_code == 400


def test_the_list_takes_as_many_queries_for_many_as_for_few(api):
    def add_and_count(rounds):
        for _ in range(rounds):
            member = make_submission(reward_model=make_submission(submission_type="reward"))
            blend = make_submission(submission_type="blend", previous=member)
            blend.members.create(member=member, weight=1)
            actions.deactivate(blend, actor=None)
        with CaptureQueriesContext(connection) as queries:
            assert api().get(URL).status_code == 200
        return len(queries)

    assert add_and_count(1) == add_and_count(5)


@pytest.mark.parametrize("name", ["imported", "missing", "nul%00"])
def test_imported_and_unknown_models_are_not_found(api, operator, name):
    external_models(["imported"])
    assert listed(api()) == []
    assert api().get(f"{URL}{name}/").status_code == 404
    assert api(operator).post(f"{URL}{name}/teardown/").status_code == 404


def test_a_retirement_is_public_with_its_evidence(api):
    actions.retire(make_submission(), reason="It trails the bar.", evidence={"gap": -80})
    (retirement,) = api().get(f"{URL}model_v1/").json()["retirements"]
    assert (retirement["reason"], retirement["evidence"]) == ("It trails the bar.", {"gap": -80})


def test_no_attempt_can_be_withdrawn(api, developer):
    client = api(developer)
    for _ in range(3):
        make_submission(owner=developer)
    client.post(f"{URL}model_v1/teardown/")
    assert client.delete(f"{URL}model_v2/").status_code == 405
    assert [row["attempts"] for row in api().get(URL).json()["results"]] == [3, 3, 3]


@pytest.mark.parametrize(("method", "route"), OWNERS_ROUTES)
def test_only_an_owner_gets_in(api, developer, rival, method, route):
    make_submission(owner=developer)
    url = f"{URL}model_v1/{route}/"
    assert [getattr(api(user), method)(url).status_code for user in (None, rival)] == [401, 403]


def test_a_change_of_status_shows_in_the_events_and_cannot_be_repeated(api, developer):
    make_submission(owner=developer)
    client, url = api(developer), f"{URL}model_v1/"
    assert client.post(f"{url}deactivate/", {"reason": "Enough"}).json()["status"] == "inactive"
    assert client.post(f"{url}deactivate/").status_code == 409
    (event,) = client.get(f"{url}events/").json()["results"]
    assert (event["status"], event["actor"], event["reason"]) == ("inactive", "developer", "Enough")


def test_only_an_operator_protects(api, developer, operator):
    make_submission(owner=developer)
    assert api(developer).post(f"{URL}model_v1/protect/").status_code == 403
    assert api(operator).post(f"{URL}model_v1/protect/").json()["status"] == "protected"


def test_logs_give_each_stage_its_duration(api, operator):
    start, end = (datetime(2025, 1, 1, 0, 0, second, tzinfo=UTC) for second in (1, 4))
    stages = make_submission().stage_runs
    stages.create(run=1, stage="fetch", state="done", started_at=start, finished_at=end, log="Hi\n")
    (row,) = api(operator).get(f"{URL}model_v1/logs/").json()["results"]
    assert (row["stage"], row["duration_seconds"], row["log"]) == ("fetch", 3, "Hi\n")


def test_resubmitting_answers_with_the_next_version(api, developer):
    client = api(developer)
    client.post(URL, {"model_repo": "org/model"})
    changes = {"generation_params": {"max_output_tokens": 9}, "reason": "Shorter"}
    response = client.post(f"{URL}org-model_v1/resubmit/", changes)
    row = response.json()
    assert (response.status_code, row["submission_id"]) == (201, "org-model_v2")
    assert (row["previous_version"], row["max_output_tokens"]) == ("org-model_v1", 9)


def test_chat_returns_the_prompt_and_the_reply(api, developer, server):
    make_submission(url=server.base_url, owner=developer, formatter={}, endpoint_api="completions")
    assert api(developer).post(f"{URL}model_v1/chat/", CHAT).json() == {
        "model_input": "Ada's Persona: She keeps bees.\n####\nA garden.\n<START>\n"
        "Ada: Hello.\nBo: Hi!\nAda:",
        "model_output": "This is a scripted reply.",
        "dropped_history": False,
        "cut_message": False,
        "finish_reason": "stop",
    }


@pytest.mark.parametrize(
    ("columns", "status"),
    [
        ({"model": "error"}, 502),
        ({"status": "inactive"}, 409),
        ({"submission_type": "reward"}, 409),
        ({"submission_type": "basic"}, 502),
        ({"secret": Secret("sealed under another key")}, 409),
    ],
)
def test_chat_says_why_there_is_no_reply(api, operator, server, columns, status):
    make_submission(url=server.base_url, **columns)
    assert api(operator).post(f"{URL}model_v1/chat/", CHAT).status_code == status


def test_chat_with_a_model_that_hangs_is_a_504(api, operator, server, settings):
    settings.RINGSIDE_REPLY_TIMEOUT = 0.05
    make_submission(url=server.base_url, model="hang")
    assert api(operator).post(f"{URL}model_v1/chat/", CHAT).status_code == 504


def test_chat_is_rate_limited(api, operator, server, settings):
    settings.RINGSIDE_CHAT_RATE = "1/hour"
    make_submission(url=server.base_url)
    first, second = (api(operator).post(f"{URL}model_v1/chat/", CHAT) for _ in range(2))
    assert (first.status_code, second.status_code) == (200, 429)
    assert int(second["Retry-After"]) > 0
