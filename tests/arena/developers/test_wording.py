"""Messages are whole and true, and use the words that their page shows."""

import pytest
from django.urls import reverse

from arena.core.audit import record_action
from arena.developers.wording import in_form_words
from arena.submissions.lifecycle.actions import give_up_on
from arena.submissions.lifecycle.roster import roster_lock
from arena.submissions.models import Status, Submission
from tests.arena.developers.test_naming import text_of
from tests.arena.submissions.factories import NOWHERE, make_submission

HUB = "https://huggingface.co/org/model"


def faults_of(owner, form):
    return owner.post("/submit/", form).context["form"].errors


@pytest.mark.parametrize(
    ("status", "action", "reason", "sentences"),
    [
        ("pending", "cancel", "", "It was cancelled before it was deployed. Resubmit it to try"),
        ("pending", "cancel", "wrong model", "deployed. The reason given was “wrong model.” Resub"),
        ("deployed", "deactivate", "slow", "not running. The reason given was “slow.” Activate it"),
    ],
)
def test_a_reason_is_quoted_in_a_sentence(owner, developer, status, action, reason, sentences):
    make_submission("bot", owner=developer, status=status)
    form = {"action": action, "reason": reason}
    text = text_of(owner.post("/lifecycle/bot_v1/", form, follow=True))
    assert sentences in text
    assert "could not be deployed" not in text


def test_a_failure_names_the_forms_field(owner, developer):
    pending = make_submission("bot", owner=developer, status=Status.PENDING)
    with roster_lock():
        give_up_on(pending, "The hub rejected hf_auth_token")
    text = text_of(owner.get("/submissions/bot_v1/"))
    assert "could not be deployed. The hub rejected “Hugging Face token”. Resubmit" in text


def test_a_teardown_does_not_claim_that_shared_files_are_gone(owner, developer, alpha):
    assert "files that no other submission uses" in text_of(owner.get("/submissions/alpha_v1/"))
    make_submission("bot", owner=developer, status=Status.TORNDOWN)
    text = text_of(owner.get("/submissions/bot_v1/"))
    assert "torn down, and cannot run again" in text
    assert "deleted" not in text


@pytest.mark.parametrize("typed", ["Use {user_template}.", "No 'gguf_file'.", "See a/model_name."])
def test_what_a_user_typed_is_not_reworded(typed):
    assert in_form_words(typed) == typed


def test_the_submit_forms_faults_use_its_labels(owner):
    form = {"generation_params.best_of": "4", "generation_params.top_p": "7"}
    assert faults_of(owner, form | {"submission_type": "gguf", "model_repo": "org/m"}) == {
        "gguf_file": ["This field is required."],
        "generation_params.best_of": ["Above 1, this needs a “Reward model”."],
        "generation_params.top_p": ["This must be less than or equal to 1."],
    }


@pytest.mark.parametrize("weights", [{}, {"members.alpha_v1": 1}])
def test_a_blend_of_too_few_says_so_plainly(owner, alpha, weights):
    response = owner.post("/submit/", {"submission_type": "blend", "model_repo": "mix", **weights})
    assert "Nothing was submitted. Give two or more members a weight. What" in text_of(response)


def test_the_evaluation_form_names_all_its_faults_at_once(client, operator, alpha):
    client.force_login(operator)
    form = {"form": "setup", "judge": alpha.pk, "base_url": NOWHERE, "safety_sample_size": "0"}
    response = client.post(reverse("evaluations:manage"), form)
    errors = response.context["forms"]["setup"].errors
    assert errors["base_url"] == ["Choose one judge: a submission or an endpoint."]
    assert {"model", "safety_sample_size"} <= set(errors)
    assert "judge_endpoint" not in response.text


@pytest.mark.parametrize(
    "repo", ["not a repo", "a/b/c", "https://example.org/a/b", f"{HUB}/tree/main/folder"]
)
def test_what_is_no_repo_is_a_fault_at_its_field(owner, repo):
    assert "Write it as org/name" in faults_of(owner, {"model_repo": repo})["model_repo"][0]
    assert not Submission.objects.exists()


@pytest.mark.parametrize(
    ("page", "recipe"),
    [
        ("/tree/main", ("basic", "", "")),
        ("/tree/refs%2Fpr%2F1/", ("basic", "refs/pr/1", "")),
        ("/blob/main/README.md", ("basic", "", "")),
        ("/resolve/v2/q4/m.gguf?download=true", ("gguf", "v2", "q4/m.gguf")),
    ],
)
def test_the_address_of_a_hub_page_works(owner, page, recipe):
    owner.post("/submit/", {"model_repo": HUB + page})
    made = Submission.objects.get(model_repo="org/model")
    assert (made.submission_type, made.revision, made.gguf_file) == recipe


def test_the_audit_log_says_a_noun_once(client, operator):
    record_action(None, "open dispute", target="dispute 7")
    client.force_login(operator)
    assert "open dispute 7" in text_of(client.get(reverse("operations:audit")))
