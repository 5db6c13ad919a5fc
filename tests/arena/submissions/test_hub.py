"""The pipeline against a hub on loopback, which holds the one repo owner/model."""

import pytest

from arena.core.errors import InvalidInput
from tests.arena.submissions.harness import fresh
from tests.inference.artifacts.conftest import COMMIT, hub

__all__ = ["hub"]
pytestmark = pytest.mark.usefixtures("hub", "deployer")

REPO = {"model_repo": "owner/model", "formatter": "vicuna"}


def test_a_repo_is_pinned_to_its_commit(submit, developer):
    submission = submit(REPO, actor=developer)
    assert (submission.status, submission.pinned_revision) == ("deployed", COMMIT)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"model_repo": "owner/missing"}, "check its spelling"),
        ({"revision": "v9"}, "no revision 'v9'"),
    ],
)
def test_what_is_not_on_the_hub_fails_at_once(submit, changes, cause):
    submission = submit(REPO | changes)
    assert submission.status == "failed"
    assert cause in submission.status_reason


def test_what_is_no_repo_is_refused_before_it_is_stored(submit):
    with pytest.raises(InvalidInput, match="Write it as org/name"):
        submit(REPO | {"model_repo": "not a repo"})


@pytest.mark.parametrize("token", [None, "hf_wrong"])
def test_stored_weights_of_a_gated_repo_go_only_to_those_with_access(
    submit, hub, developer, rival, token
):
    hub.gate_token = "hf_right"
    assert submit(REPO | {"hf_auth_token": "hf_right"}, actor=developer).status == "deployed"
    refused = submit(REPO | {"hf_auth_token": token}, actor=rival)
    assert (refused.status, refused.artifact) == ("failed", None)
    assert "is gated" in refused.status_reason


def test_a_pipeline_outlasts_a_short_outage_of_the_hub(submit, hub, workers):
    hub.status = 500
    submission = submit(REPO)
    assert "The hub answered 500" in submission.waiting_for
    hub.status = None
    workers.settle(1)
    assert fresh(submission).status == "deployed"


def test_a_long_outage_of_the_hub_ends_in_failure(submit, hub, workers):
    hub.status = 500
    submission = submit(REPO)
    workers.settle(5)
    assert fresh(submission).status == "failed"
    assert "5 attempts" in fresh(submission).status_reason
