import itertools

from arena.evaluations.running.plans import current_setup
from arena.gateway.keys import key_of_secret, revoke_key
from arena.operations.demo import add_weak_model, advance_demo, demo_key, demo_password, set_up_demo
from arena.submissions.lifecycle import actions
from arena.submissions.models import Submission
from tests.arena.battles.factories import make_battle, make_vote, make_voter
from tests.arena.leaderboard.factories import play, run_jobs


def test_a_second_start_retries_what_failed_and_leaves_what_was_cancelled(db):
    operator = set_up_demo()
    cancelled, *others = Submission.objects.order_by("pk")
    actions.cancel(cancelled, actor=operator)
    for submission in others:
        actions.give_up_on(submission, "The hub could not be reached.")
    set_up_demo()
    statuses = Submission.objects.order_by("pk").values_list("status", flat=True)
    assert list(statuses) == ["failed", *["pending"] * 4]


def test_it_has_a_best_of_four_submission_and_names_its_judge(db):
    advance_demo(set_up_demo())
    best = Submission.objects.get(generation_params__best_of=4)
    assert best.reward_model == current_setup().judge.submission


def test_the_weak_model_joins_once_and_only_after_five_votes_in_battles(db):
    operator = set_up_demo()
    Submission.objects.update(status="deployed")
    a, b = Submission.objects.filter(submission_type="basic")[:2]
    overheated = Submission.objects.filter(generation_params__temperature__gt=1)
    make_vote(a, b)  # An imported one.
    for _ in range(5):
        assert (add_weak_model(operator), overheated.count()) == (False, 0)
        make_vote(a, b, battle=make_battle(a, b))
    assert [add_weak_model(operator), add_weak_model(operator)] == [True, True]
    assert overheated.count() == 1


def test_one_voter_can_retire_the_weak_model(db):
    operator, voters = set_up_demo(), [make_voter()]
    Submission.objects.update(status="deployed")
    sound = list(Submission.objects.filter(submission_type="basic"))
    for one, other in itertools.combinations(sound, 2):
        play(one, other, 4, 4, live=True, voters=voters)
    add_weak_model(operator)
    Submission.objects.update(status="deployed")
    weak = Submission.objects.latest("pk")
    for rival in sound:
        play(weak, rival, 0, 10, live=True, voters=voters)
    run_jobs()
    assert list(Submission.objects.filter(status="inactive")) == [weak]


def test_it_is_done_only_once_a_safety_model_runs(db):
    operator = set_up_demo()
    pending = Submission.objects.filter(status="pending")
    answers = [advance_demo(operator)]
    # The chat models come up, the first classifier fails, and the second comes up.
    for outcome in ("deployed", "failed", "deployed"):
        assert pending.update(status=outcome)
        answers.append(advance_demo(operator))
    assert answers == [False, False, False, True]
    assert current_setup().safety_model.status == "deployed"


def test_without_automatic_evaluations_it_is_done_at_once(db, settings):
    settings.RINGSIDE_AUTO_EVALUATE = False
    assert advance_demo(set_up_demo())


def test_its_password_is_random_and_shown_until_it_is_changed(db):
    operator = set_up_demo()
    password = demo_password(operator)
    assert (operator.check_password(password), demo_password(operator)) == (True, password)
    operator.set_password("one of my own choosing")
    assert demo_password(operator) is None


def test_its_key_is_the_same_at_each_start_until_it_is_revoked(db, settings, tmp_path):
    settings.RINGSIDE_HOME = tmp_path
    operator = set_up_demo()
    secret = demo_key(operator)
    assert demo_key(operator) == secret
    revoke_key(key_of_secret(secret), actor=operator)
    assert demo_key(operator) is None
