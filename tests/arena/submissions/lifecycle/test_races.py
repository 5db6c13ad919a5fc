import itertools
import random
import re
from functools import partial

import pytest

from arena.core.errors import Conflict, Refusal
from arena.submissions.deployments import hosting
from arena.submissions.intake.creation import create_submission
from arena.submissions.lifecycle import actions, transitions
from arena.submissions.models import Deployment, StageRun, Submission
from tests.arena.submissions.factories import make_submission
from tests.arena.submissions.harness import at_once, endpoint, fresh, write_model

REPO = {"model_repo": "org/model"}
LEGAL = {
    (source, move.target)
    for move in vars(transitions).values()
    if isinstance(move, transitions.Transition)
    for source in move.sources
}


def assert_legal_history(submission):
    changes = list(submission.status_changes.all())
    for before, after in itertools.pairwise(changes):
        assert after.previous_status == before.status
        assert (before.status, after.status) in LEGAL
    assert changes[-1].status == fresh(submission).status


def test_two_developers_who_submit_one_repo_at_once_get_two_ids(workers, developer, rival):
    pair = at_once([partial(create_submission, REPO, actor=user) for user in (developer, rival)])
    assert {each.submission_id for each in pair} == {"org-model_v1", "org-model_v2"}
    assert [fresh(each).owner for each in pair] == [developer, rival]


def test_racing_submissions_cannot_pass_the_cap(workers, developer):
    outcomes = at_once([partial(create_submission, REPO, actor=developer)] * 10)
    assert sum(isinstance(outcome, Conflict) for outcome in outcomes) == 7
    assert Submission.objects.count() == 3


def test_of_racing_deactivations_one_wins(workers):
    submission = make_submission()
    outcomes = at_once([partial(actions.deactivate, submission, actor=None)] * 8)
    assert sum(isinstance(outcome, Submission) for outcome in outcomes) == 1
    assert submission.status_changes.count() == 1


def test_a_helper_is_either_removed_or_taken_up(workers):
    for _ in range(10):
        scorer = make_submission("scorer", submission_type="reward")
        data = REPO | {"reward_model": scorer.submission_id}
        calls = partial(actions.deactivate, scorer), partial(create_submission, data)
        outcomes = at_once([partial(call, actor=None) for call in calls])
        assert sum(isinstance(outcome, Refusal) for outcome in outcomes) == 1


def test_fifty_simultaneous_submissions_all_end_well(workers, deployer, server, tmp_path):
    folders = [write_model(tmp_path / f"model{number}") for number in range(5)]
    recipes = [{"model_repo": str(folder)} for folder in folders]
    recipes += [endpoint(server.base_url, model) for model in ("a", "b", "c", "d", "error")]
    created = at_once([partial(create_submission, data, actor=None) for data in recipes * 5])
    workers.queue.extend(list(workers.queue))  # Brokers may deliver twice.
    at_once([workers.drain] * 6 + [workers.tick] * 2)
    workers.settle(4)

    assert len({submission.submission_id for submission in created}) == 50
    for submission in created:
        assert fresh(submission).status == ("failed" if submission.name == "error" else "deployed")
        assert_legal_history(submission)
    assert len(deployer.started) == len(deployer.running()) == 5
    for row in StageRun.objects.filter(stage="validate").select_related("submission"):
        revisions = re.findall("[0-9a-f]{40}", row.log)
        assert revisions == ([row.submission.pinned_revision] if row.submission.is_hosted else [])
    for row in StageRun.objects.filter(stage="stress_check").select_related("submission"):
        assert ("answered 500" in row.log) == (row.submission.name == "error")
        assert not re.search(r"%[sd]|\{\w*\}", row.log)


@pytest.mark.parametrize("seed", range(3))
def test_racing_lifecycle_calls_end_in_a_legal_state(host, workers, deployer, seed):
    submission = host()
    choices = ["activate", "activate", "deactivate", "protect", "unprotect", "cancel"]
    draw = random.Random(seed)
    for last in [False] * 5 + [True]:
        names = draw.choices(choices, k=8) + ["teardown"] * (last and seed == 0)
        calls = [partial(actions.ACTIONS[name], submission, actor=None) for name in names]
        at_once([*calls, workers.tick, workers.drain, workers.tick])
    workers.settle(4)

    submission = fresh(submission)
    assert_legal_history(submission)
    assert submission.status in ("deployed", "protected", "inactive", "torndown")
    assert submission.goal == ""
    assert len(deployer.running()) == submission.is_running
    assert Deployment.objects.filter(placement__isnull=False).count() == submission.is_running
    assert hosting.store().has(submission.artifact.key) == (submission.status != "torndown")
