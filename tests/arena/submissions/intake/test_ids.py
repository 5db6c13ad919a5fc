import hashlib
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arena.submissions.external import external_models
from arena.submissions.intake.creation import create_submission
from arena.submissions.intake.ids import format_id
from arena.submissions.models import Submission
from tests.arena.submissions.factories import make_submission


def test_an_id_is_the_repo_in_lower_case_with_its_version():
    assert format_id("Org/My_Model.1", 3) == "org-my-model-1_v3"


def test_an_id_of_exactly_32_characters_is_not_cut():
    assert format_id("a" * 29, 1) == "a" * 29 + "_v1"


def test_a_long_id_is_cut_and_carries_a_hash_of_the_repo_as_typed():
    repo = "HuggingFaceTB/SmolLM2-135M-Instruct"
    suffix = f"_{int.from_bytes(hashlib.sha256(repo.encode()).digest()) % 100000}_v12"
    assert format_id(repo, 12) == "huggingfacetb-smollm2-135m"[: 32 - len(suffix)] + suffix


@given(st.text(min_size=1, max_size=200), st.integers(1, 10**6))
def test_every_id_is_short_and_fits_in_a_url(repo, version):
    submission_id = format_id(repo, version)
    assert len(submission_id) <= 32
    assert re.fullmatch(rf"[a-z0-9-]+(_\d+)?_v{version}", submission_id)


def test_versions_and_attempts_count_over_all_developers(developer, rival):
    create_submission({"model_repo": "org/model"}, actor=developer)
    create_submission({"model_repo": "Org/Model"}, actor=rival)
    rows = Submission.objects.order_by("id").values_list("submission_id", "attempts")
    assert list(rows) == [("org-model_v1", 2), ("org-model_v2", 2)]


def test_an_id_that_an_imported_model_holds_is_passed_over(developer):
    external_models(["org-model_v1"])
    submission = create_submission({"model_repo": "org/model"}, actor=developer)
    assert (submission.submission_id, submission.attempts) == ("org-model_v2", 1)


@pytest.mark.django_db
def test_importing_a_name_again_gives_the_same_row():
    live = make_submission("alpha")
    first = external_models(["GPT 4/o", "x" * 200, "alpha_v1"])
    assert external_models(first) == first
    assert first["alpha_v1"] == live.pk
    assert Submission.objects.filter(status="external", owner=None).count() == 2
