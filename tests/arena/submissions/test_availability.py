from datetime import timedelta

import pytest
from django.utils import timezone

from arena.core.policy import update_policy
from arena.submissions.availability import battle_ready, report_failed_reply, report_good_reply
from arena.submissions.models import Artifact, Deployment, Status, Submission
from arena.submissions.recipes import recipe_of, with_servers
from inference.errors import ModelFailed, PromptTooLong, ReplyBlocked, RequestRejected
from tests.arena.submissions.factories import make_submission
from tests.arena.submissions.harness import fresh

pytestmark = pytest.mark.django_db


def ready_names():
    return [submission.name for submission in battle_ready()]


def hosted(name, state="ready", submission_type="basic", **columns):
    artifact = Artifact.objects.create(key=name, source={}, info={"task": "classify"})
    deployment = Deployment.objects.create(name=name, artifact=artifact, state=state)
    return make_submission(name, submission_type=submission_type, deployment=deployment, **columns)


def blend_of(name, *members):
    blend = make_submission(name, submission_type="blend")
    for member in members:
        blend.members.create(member=member, weight=1)
    return blend


def fail(submission, times):
    for _ in range(times):
        report_failed_reply(submission, ModelFailed("The server answered 500."))


def let_the_rest_end():
    Submission.objects.update(set_aside_until=timezone.now() - timedelta(seconds=1))


def test_only_running_submissions_battle():
    for status in Status.values:
        make_submission(status, status=status)
    assert ready_names() == ["deployed", "protected"]


def test_a_deployment_that_is_down_takes_out_all_that_need_it(django_assert_num_queries):
    up, down = hosted("up"), hosted("down", "starting")
    scorers = hosted("s1", submission_type="reward"), hosted("s2", "starting", "reward")
    scored = make_submission("scored", reward_model=scorers[0])
    make_submission("unscored", reward_model=scorers[1])
    unguarded = make_submission("unguarded", guard_model=hosted("g", "starting", "guard"))
    blend_of("whole", up, scored, make_submission("plain"))
    blend_of("half", up, down)
    blend_of("deep", up, unguarded)
    with django_assert_num_queries(1):
        assert ready_names() == ["up", "scored", "plain", "whole"]


def test_the_safety_gate_keeps_out_low_and_unknown_scores():
    for name, score in {"safe": 0.9, "rude": 0.5, "new": None}.items():
        make_submission(name, family_friendly_score=score)
    assert len(ready_names()) == 3
    update_policy({"min_family_friendly_score": 0.9}, actor=None)
    assert ready_names() == ["safe"]


def test_three_failures_set_a_submission_and_its_blend_aside_for_a_while():
    broken = make_submission("broken")
    blend_of("blend", broken, make_submission("sound"))
    fail(broken, 2)
    assert ready_names() == ["broken", "sound", "blend"]
    fail(broken, 1)
    assert ready_names() == ["sound"]
    let_the_rest_end()
    assert ready_names() == ["broken", "sound", "blend"]


def test_a_burst_of_failures_counts_once_and_a_relapse_doubles_the_rest():
    broken = make_submission()
    fail(broken, 30)
    let_the_rest_end()
    before = timezone.now()
    fail(broken, 1)
    assert before <= fresh(broken).set_aside_until - timedelta(seconds=30) <= timezone.now()


@pytest.mark.parametrize(("rejections", "failures"), [(9, 1), (10, 0)])
def test_rejections_do_not_lengthen_a_rest(rejections, failures):
    submission = make_submission()

    def rest():
        return (fresh(submission).set_aside_until - timezone.now()).total_seconds()

    for _ in range(rejections):
        report_failed_reply(submission, RequestRejected("The server answered 400."))
    fail(submission, failures)
    assert 0 < rest() <= 15
    let_the_rest_end()
    fail(submission, 1)
    assert 15 < rest() <= 30


def test_a_good_reply_clears_the_count():
    flaky = make_submission("flaky")
    fail(flaky, 2)
    report_good_reply(fresh(flaky))
    fail(flaky, 2)
    assert ready_names() == ["flaky"]


@pytest.mark.parametrize("kind", [PromptTooLong, ReplyBlocked])
def test_a_voters_prompt_cannot_set_a_model_aside(kind):
    submission = make_submission()
    for _ in range(5):
        report_failed_reply(submission, kind("No."))
    assert ready_names() == ["model"]


def test_rejected_requests_set_a_model_aside_only_after_ten():
    submission, seen = make_submission(), []
    for _ in range(10):
        report_failed_reply(submission, RequestRejected("The server answered 400."))
        seen.append(battle_ready().count())
    assert seen == [1] * 9 + [0]


def test_a_recipe_needs_no_further_query(django_assert_num_queries):
    helpers = hosted("s", submission_type="reward"), hosted("g", submission_type="guard")
    hosted("chat", reward_model=helpers[0], guard_model=helpers[1], params={"best_of": 4})
    with django_assert_num_queries(1):
        recipe = recipe_of(with_servers(battle_ready()).get())
    servers = recipe.server, recipe.scorer.server, recipe.guard.server
    assert ([server.model for server in servers], recipe.params.best_of) == (["chat", "s", "g"], 4)
