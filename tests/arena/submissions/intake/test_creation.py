import pytest
from django.db import connection
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from arena.core.errors import Conflict, Forbidden, InvalidInput, RateLimited, describe_faults
from arena.submissions.intake.creation import create_submission, resubmit
from arena.submissions.intake.draft import Draft
from arena.submissions.models import Submission, SubmissionType
from tests.arena.submissions.factories import NOWHERE, make_submission
from tests.arena.submissions.harness import endpoint, fresh
from tests.support import new_secret

pytestmark = pytest.mark.django_db

REPO = {"model_repo": "org/model"}
SECRET = new_secret()
KEYED = endpoint(NOWHERE) | {"endpoint": {"base_url": NOWHERE, "model": "m", "api_key": "sk-key"}}


def faults_of(data, actor=None):
    with pytest.raises(InvalidInput) as refusal:
        create_submission(data, actor=actor)
    return refusal.value.faults


def faulty_fields(data, actor=None):
    return {line.partition(":")[0] for line in describe_faults(faults_of(data, actor))}


def test_every_fault_is_named_at_once(developer):
    data = {
        "colour": None,
        "model_name": 7,
        "quantization": "int1",
        "guard_model": "nobody_v1",
        "gguf_file": "model.gguf",
        "formatter": {"bot_template": "{password}"},
        "generation_params": {"temperature": -1, "top_p": 0, "best_of": 4, "speed": 11},
        "webhook": {"url": "ftp://example.com", "secret": "short"},
    }
    assert faulty_fields(data, developer) == {
        *("colour", "model_repo", "model_name", "quantization", "guard_model", "gguf_file"),
        *("formatter.bot_template", "webhook.url", "webhook.secret"),
        *(f"generation_params.{name}" for name in ("temperature", "top_p", "best_of", "speed")),
    }
    assert not Submission.objects.exists()


@pytest.mark.parametrize(
    ("kind", "field"),
    [
        ("gguf", "gguf_file"),
        ("endpoint", "endpoint"),
        ("function", "function"),
        ("blend", "members"),
        ("multihead_reward", "head_weights"),
    ],
)
def test_a_type_needs_its_own_field(kind, field):
    assert faulty_fields(REPO | {"submission_type": kind}) == {field}


_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=9),
    lambda parts: (
        st.lists(parts, max_size=3)
        | st.dictionaries(st.sampled_from(["url", "base_url", "best_of", "weight", "\0"]), parts)
    ),
    max_leaves=6,
)


@settings(suppress_health_check=list(HealthCheck), deadline=None)
@given(
    kind=st.sampled_from(SubmissionType.values),
    fields=st.dictionaries(st.sampled_from(list(Draft.model_fields)), _JSON, max_size=3),
)
def test_any_json_is_accepted_or_refused_by_name(kind, fields):
    previous = create_submission(KEYED | {"formatter": "chatml"}, actor=None)
    for send in (
        lambda: create_submission(REPO | {"submission_type": kind} | fields, actor=None),
        lambda: resubmit(previous, fields, actor=None),
    ):
        try:
            outcome = fresh(send()).status
        except InvalidInput as refusal:
            outcome = refusal.faults.keys() - Draft.model_fields.keys()
        assert outcome in ("pending", set())


def test_blank_fields_count_as_left_out():
    submission = create_submission(REPO | {"revision": "", "formatter": None}, actor=None)
    assert (submission.formatter, submission.generation_params["max_output_tokens"]) == (None, None)


@pytest.mark.parametrize(
    "data",
    [
        REPO | {"formatter": {}},
        endpoint(NOWHERE, endpoint={"base_url": NOWHERE, "model": "m", "api": "completions"}),
    ],
)
def test_a_formatter_brings_its_own_defaults(data):
    params = create_submission(data, actor=None).generation_params
    assert (params["max_output_tokens"], params["stopping_words"]) == (64, ["\n"])


def test_a_quantization_that_the_engine_lacks_is_refused_with_its_list():
    data = REPO | {"submission_type": "gguf", "gguf_file": "a.gguf", "quantization": "int8"}
    assert "Q4_K_M" in faults_of(data)["quantization"][0]


def test_an_engine_can_be_chosen_among_those_of_the_type():
    assert create_submission(REPO | {"engine": "vllm"}, actor=None).engine == "vllm"
    assert "transformers or vllm" in faults_of(REPO | {"engine": "llama_cpp"})["engine"][0]


def test_developers_may_not_name_folders_or_unlisted_hosts(developer):
    function = {"submission_type": "function", "function": {"url": NOWHERE, "secret": SECRET}}
    assert faulty_fields({"model_repo": "/models/mine"}, developer) == {"model_repo"}
    assert faulty_fields(endpoint(NOWHERE), developer) == {"endpoint.base_url"}
    assert faulty_fields(REPO | function, developer) == {"function.url"}


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://API.example.com/v1/", True),
        ("http://gpu.example:8000/v1", True),
        ("http://gpu.example:8001/v1", False),
        ("https://api.example.com.other.example/v1", False),
        ("https://api.example.com@other.example/v1", False),
        ("https://other.example\\.api.example.com/v1", False),
        ("https://api.example.com/v2", True),
    ],
)
def test_developers_may_use_exactly_the_listed_hosts(settings, developer, url, allowed):
    settings.RINGSIDE_ALLOWED_ENDPOINT_HOSTS = ["api.example.com", "gpu.example:8000"]
    if allowed:
        assert create_submission(endpoint(url), actor=developer).status == "pending"
    else:
        assert faulty_fields(endpoint(url), developer) == {"endpoint.base_url"}


def test_secrets_and_addresses_are_stored_encrypted():
    webhook = {"url": "https://hooks.example/private-path", "secret": SECRET}
    create_submission(KEYED | {"webhook": webhook}, actor=None)
    create_submission(REPO | {"hf_auth_token": "hf_token"}, actor=None)
    with connection.cursor() as cursor:
        cursor.execute("SELECT * FROM submissions_submission")
        stored = str(cursor.fetchall())
    for secret in ("sk-key", "hf_token", SECRET, "private-path", "127.0.0.1"):
        assert secret not in stored


def test_a_refusal_does_not_quote_a_secret():
    broken = {"base_url": "http://host:sk-port/v1", "model": "m", "api_key": "sk-a\nb"}
    assert "sk-" not in str(faults_of(endpoint(NOWHERE, endpoint=broken)))


def test_active_submissions_are_capped_for_developers_only(developer, operator):
    for _ in range(3):
        create_submission(REPO, actor=developer)
    with pytest.raises(Conflict, match="deactivate one first"):
        create_submission(REPO, actor=developer)
    assert all(create_submission(REPO, actor=operator) for _ in range(4))


def test_submitting_is_rate_limited(settings, developer):
    settings.RINGSIDE_SUBMIT_RATE = "1/hour"
    create_submission(REPO, actor=developer)
    with pytest.raises(RateLimited):
        create_submission(REPO, actor=developer)


@pytest.mark.parametrize(
    ("columns", "fault"),
    [
        ({"submission_type": "guard"}, "not reward"),
        ({"status": "inactive"}, "is inactive"),
        ({"is_internal_developer": False}, "another developer"),
    ],
)
def test_an_unusable_reward_model_is_refused(developer, columns, fault):
    usable = {"submission_type": "reward", "is_internal_developer": True}
    make_submission("scorer", **usable | columns)
    assert fault in faults_of(REPO | {"reward_model": "scorer_v1"}, developer)["reward_model"][0]


def test_everyone_may_use_an_operators_helper(developer):
    scorer = make_submission("scorer", submission_type="reward", is_internal_developer=True)
    submission = create_submission(REPO | {"reward_model": "scorer_v1"}, actor=developer)
    assert submission.reward_model == scorer


def test_a_blend_takes_its_owners_single_models_once_each(developer, rival):
    make_submission("mine", owner=developer)
    make_submission("theirs", owner=rival)
    make_submission("mix", owner=developer, submission_type="blend")
    members = [{"submission_id": f"{name}_v1"} for name in ("mine", "mine", "theirs", "mix")]
    faults = faults_of(REPO | {"submission_type": "blend", "members": members}, developer)
    assert len(faults["members"]) == 3


def test_resubmitting_makes_the_next_version_with_only_the_changes(developer):
    sent = REPO | {"hf_auth_token": "hf_a", "generation_params": {"top_k": 7, "seed": 1}}
    first = create_submission(sent, actor=developer)
    changes = {"generation_params": {"temperature": 0.5, "seed": None}, "formatter": "vicuna"}
    second = resubmit(first, changes, actor=developer)
    expected = {"top_k": 7, "temperature": 0.5, "seed": None, "max_output_tokens": 64}
    assert expected.items() <= second.generation_params.items()
    assert (second.submission_id, second.previous) == ("org-model_v2", first)
    assert second.hf_auth_token.reveal() == "hf_a"
    assert fresh(first).generation_params == first.generation_params


def test_one_template_of_a_preset_can_be_changed():
    first = create_submission(REPO | {"formatter": "chatml"}, actor=None)
    second = resubmit(first, {"formatter": {"prompt_template": ""}}, actor=None)
    assert second.formatter == first.formatter | {"prompt_template": ""}


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({}, "sk-key"),
        ({"model": "other"}, "sk-key"),
        ({"base_url": f"{NOWHERE}/"}, "sk-key"),
        ({"api_key": None}, ""),
        ({"base_url": "https://other.example/v1"}, ""),
        ({"base_url": "https://other.example/v1", "api_key": "sk-new"}, "sk-new"),
    ],
)
def test_a_key_is_never_carried_to_another_url(changes, key):
    first = create_submission(KEYED, actor=None)
    assert resubmit(first, {"endpoint": changes}, actor=None).secret.reveal() == key


def test_a_signing_secret_is_never_carried_to_another_url():
    webhook = {"url": "https://hooks.example/a", "secret": SECRET}
    first = create_submission(REPO | {"webhook": webhook}, actor=None)
    assert resubmit(first, {}, actor=None).webhook_secret.reveal() == SECRET
    with pytest.raises(InvalidInput, match=r"webhook\.secret"):
        resubmit(first, {"webhook": {"url": "https://hooks.example/b"}}, actor=None)


def test_an_operator_cannot_use_a_developers_token_on_another_repo(developer, operator):
    first = create_submission(REPO | {"hf_auth_token": "hf_a"}, actor=developer)
    second = resubmit(first, {"model_repo": "org/private"}, actor=operator)
    assert (second.owner, second.hf_auth_token.reveal()) == (developer, "")


def test_only_the_owner_may_resubmit(developer, rival):
    with pytest.raises(Forbidden):
        resubmit(create_submission(REPO, actor=developer), {}, actor=rival)


def test_a_submission_outlives_its_owners_account(developer):
    submission = create_submission(REPO, actor=developer)
    developer.delete()
    assert (fresh(submission).owner, fresh(submission).developer_uid) == (None, "developer")
