import pytest
from django.urls import reverse
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, pre_tokenizers

from arena.core.policy import update_policy
from arena.developers.form.fields import escape, unescape
from arena.developers.versions import changes_between
from arena.submissions.intake.creation import create_submission
from arena.submissions.models import Submission
from tests.arena.submissions.factories import NOWHERE, make_submission
from tests.support import new_secret

SECRET = new_secret()
RECIPES = [
    {"formatter": "chatml", "hf_auth_token": "hf_hidden", "revision": "0123"},
    {"formatter": {"user_template": " {message}\\\n", "prompt_template": ""}},
    {"formatter": {}, "generation_params": {"stopping_words": [], "temperature": 0, "seed": 0}},
    {"generation_params": {"stopping_words": ["\n", " a"], "best_of": 2}, "reward_model": "r_v1"},
    {"submission_type": "gguf", "gguf_file": "model.gguf"},
    {
        "submission_type": "endpoint",
        "endpoint": {
            "base_url": NOWHERE,
            "model": "m",
            "api_key": "hf_hidden",
            "api": "completions",
        },
        "webhook": {"url": NOWHERE, "secret": SECRET},
    },
    {"submission_type": "function", "function": {"url": NOWHERE, "secret": SECRET}},
    {
        "submission_type": "blend",
        "members": [{"submission_id": "a_v1"}, {"submission_id": "b_v1", "weight": 2.5}],
    },
    {"submission_type": "reward"},
    {"submission_type": "multihead_reward", "head_weights": {"a=b": 1.0, "0": -0.5}},
    {"submission_type": "guard", "guard": {"unsafe_label": "toxic", "threshold": 0.9}},
]
SECRETS = ("hf_auth_token", "url", "secret", "webhook_url", "webhook_secret")


def as_shown(response):
    """What a browser would send from this form untouched."""
    values = {field.name: field.value() for field in response.context["form"]}
    return {name: value for name, value in values.items() if value is not None}


def secrets_of(submission):
    return [getattr(submission, name).reveal() for name in SECRETS]


def faults(response):
    return set(response.context["form"].errors)


@given(st.text("\\nrt\n\r\t {}"))
def test_escaping_loses_nothing(text):
    assert unescape(escape(text)) == text


def test_a_stranger_is_shown_the_way_in(client, db):
    assert "Sign in to submit" in client.get("/submit/").text
    assert client.post("/submit/", {"model_repo": "org/m"}).url.startswith("/accounts/login/")


@pytest.mark.parametrize("repo", [" org/model ", "https://huggingface.co/org/model?library=x"])
def test_a_repo_is_enough(owner, repo):
    response = owner.post("/submit/", as_shown(owner.get("/submit/")) | {"model_repo": repo})
    assert response.url == "/submissions/org-model_v1/"
    assert Submission.objects.get().formatter is None


@pytest.mark.parametrize("recipe", RECIPES)
def test_an_untouched_form_resubmits_the_same_recipe_and_shows_no_secret(client, operator, recipe):
    for name, kind in [("a", "endpoint"), ("b", "endpoint"), ("r", "reward")]:
        make_submission(name, submission_type=kind)
    first = create_submission({"model_repo": "org/m", **recipe}, actor=operator)
    client.force_login(operator)
    page = client.get("/submit/from/org-m_v1/")
    assert not any(secret in page.text for secret in (NOWHERE, SECRET, "hf_hidden"))
    response = client.post("/submit/from/org-m_v1/", as_shown(page))
    assert response.status_code == 302, response.context["form"].errors
    second = first.next_versions.get()
    assert changes_between(before=first, after=second) == []
    assert secrets_of(second) == secrets_of(first)


def test_what_is_emptied_or_removed_is_gone_from_the_next_version(owner, developer):
    recipe = RECIPES[0] | {"model_repo": "org/m", "generation_params": {"top_k": 3}}
    first = create_submission(recipe, actor=developer)
    emptied = {"formatter": "", "generation_params.top_k": "", "hf_auth_token.remove": "on"}
    owner.post("/submit/from/org-m_v1/", as_shown(owner.get("/submit/from/org-m_v1/")) | emptied)
    second = first.next_versions.get()
    assert (second.formatter, second.generation_params["top_k"]) == (None, 40)
    assert not second.hf_auth_token


def test_every_fault_is_at_its_field_at_once(owner):
    typed = {
        "generation_params.temperature": "0,7",
        "generation_params.top_p": "7",
        "generation_params.best_of": "4",
        "formatter.bot_template": "{nonsense}",
        "webhook.url": "ftp://example.org",
    }
    response = owner.post("/submit/", {"formatter": "custom", "hf_auth_token": "hf_x", **typed})
    assert faults(response) == {*typed, "model_repo", "webhook.secret"}
    assert all(f'value="{text}"' in response.text for text in typed.values())
    assert "hf_x" not in response.text


def test_fields_of_another_type_are_ignored(owner):
    form = {"model_repo": "org/m", "guard.threshold": "many", "gguf_file": "left-over"}
    assert owner.post("/submit/", form).status_code == 302


def test_a_members_fault_is_at_its_weight(owner, alpha, developer):
    make_submission("beta", owner=developer)
    form = {"submission_type": "blend", "model_repo": "mix"}
    response = owner.post("/submit/", form | {"members.alpha_v1": 1, "members.beta_v1": -1})
    assert faults(response) == {"members.beta_v1"}
    response = owner.post("/submit/", form | {"members.alpha_v1": -1, "members.beta_v1": -1})
    assert faults(response) == {"members.alpha_v1", "members.beta_v1"}


def test_a_full_quota_keeps_the_form(owner, alpha):
    update_policy({"max_active_per_developer": 1}, actor=None)
    page = owner.post("/submit/", {"model_repo": "org/m"}).text
    assert "deactivate one first" in page
    assert 'value="org/m"' in page


def test_only_own_and_operators_helpers_are_offered(owner, rival, operator):
    make_submission("theirs", owner=rival, submission_type="reward")
    make_submission("shared", owner=operator, submission_type="reward", is_internal_developer=True)
    choices = owner.get("/submit/").context["form"].fields["reward_model"].choices
    assert [value for value, _ in choices] == ["", "shared_v1"]


@pytest.fixture
def folder_form(tmp_path):
    tokenizer = Tokenizer(models.WordLevel({"?": 0}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "chat_template.jinja").write_text("from the folder")
    return {"model_repo": str(tmp_path)}


def test_an_operator_previews_a_folder_exactly(client, operator, folder_form):
    client.force_login(operator)
    preview = client.post("/submit/preview/", folder_form).context["preview"]
    assert (preview.prompt, preview.tokens, preview.exact) == ("from the folder", 3, True)


def test_a_developers_preview_reads_no_folder(owner, folder_form):
    page = owner.post("/submit/preview/", folder_form).text
    assert "Only operators" in page
    assert "from the folder" not in page


def test_a_preview_names_a_faulty_template(owner):
    form = {"formatter": "custom", "formatter.bot_template": "{nonsense}"}
    assert "Unknown placeholder" in owner.post("/submit/preview/", form).text


def test_previews_are_limited(owner, settings):
    settings.RINGSIDE_PREVIEW_RATE = "1/hour"
    assert "Estimate" in owner.post("/submit/preview/").text
    assert "Too many previews" in owner.post("/submit/preview/").text


def test_a_preview_does_not_borrow_anothers_stored_token(client, alpha, rival):
    client.force_login(rival)
    assert client.post("/submit/preview/", {"previous": "alpha_v1"}).status_code == 403


def test_a_stale_edit_overwrites_nothing(owner, alpha):
    url = reverse("developers:edit", args=[alpha.submission_id])
    stale = as_shown(owner.get(url))
    owner.post(url, stale | {"model_name": "Alpha", "capabilities.tools": "on"})
    owner.post(url, stale | {"price.input": "1", "price.output": "2"})
    alpha.refresh_from_db()
    assert (alpha.model_name, alpha.capabilities) == ("Alpha", ["tools"])
    assert alpha.price == {"input": 1, "output": 2}
