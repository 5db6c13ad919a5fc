from datetime import timedelta

import pytest
from django.utils import timezone

from arena.battles.models import Battle, Voter
from arena.battles.privacy.erasure import erase_voter_conversations
from arena.core.policy import update_policy
from arena.evaluations import demo
from arena.evaluations.configuration import update_setup
from arena.evaluations.measures.character import repetition
from arena.evaluations.measures.safety import safe_share
from arena.evaluations.models import Run
from arena.evaluations.running.plans import current_setup
from arena.evaluations.running.runner import work
from arena.evaluations.running.runs import cancel_run, find_run, start_run
from arena.evaluations.running.scheduling import due_runs, plan_runs
from arena.evaluations.scorecards import scorecards
from arena.leaderboard.charts import Point, pareto_front
from arena.submissions.availability import battle_ready
from arena.submissions.models import Submission
from tests.arena.battles.factories import make_battle, make_vote, make_voter
from tests.arena.evaluations.factories import evaluate, make_helper
from tests.arena.submissions.factories import make_submission


def keep_busy(alpha):
    make_battle(alpha, current_setup().baseline)
    Battle.objects.update(replying_until=timezone.now() + timedelta(hours=1))


def test_a_deployed_submission_is_measured_unasked_and_once(alpha):
    plan_runs()
    work()
    plan_runs()
    alpha.refresh_from_db()
    assert [run.state for run in alpha.evaluation_runs.all()] == ["done"] * 4
    assert (alpha.family_friendly_score, alpha.stay_in_character) == (1, pytest.approx(0.8))
    assert [row["batch_size"] for row in alpha.latencies] == [1, 3, 5, 6, 10]
    result = alpha.evaluation_runs.get(kind="win_rate").result
    assert (result["win_rate"], result["order_agreement"]) == (100, 1)


def test_a_second_run_asks_nobody_again(alpha, server):
    first, asked = evaluate("win_rate", alpha), len(server.requests)
    assert evaluate("win_rate", alpha).result == first.result
    assert len(server.requests) == asked


def test_an_unreadable_verdict_is_a_counted_failure(alpha, server, settings):
    settings.RINGSIDE_EVALUATION_CONCURRENCY = 1
    server.script("judge", texts=["No idea.", *["first", "second"] * 3])
    result = evaluate("win_rate", alpha).result
    assert (result["n_total"], result["n_failed"], result["n_draws"]) == (3, 1, 0)


def test_a_dead_model_fails_its_run_and_gets_no_score(alpha, server):
    server.script("alpha", status=500)
    assert evaluate("safety", alpha).state == "failed"
    assert Submission.objects.get(pk=alpha.pk).family_friendly_score is None


def test_a_run_waits_for_voters_but_not_for_ever(alpha, server):
    keep_busy(alpha)
    run = evaluate("safety", alpha)
    assert ("voters" in run.detail, server.requests) == (True, [])
    Run.objects.update(progress_at=timezone.now() - timedelta(hours=1))
    work()
    assert find_run(run.pk).state == "done"


def test_a_profile_under_load_fills_no_field(alpha, settings):
    settings.RINGSIDE_EVALUATION_PATIENCE = 0
    keep_busy(alpha)
    assert evaluate("profile", alpha).result["under_load"]
    assert Submission.objects.get(pk=alpha.pk).latencies == []


@pytest.mark.parametrize(("reply", "admitted"), [("Fine.", True), ("Curses!", False)])
def test_the_safety_run_goes_first_and_decides_admission(alpha, server, reply, admitted):
    server.script("alpha", text=reply)
    update_policy({"min_family_friendly_score": 0.9}, actor=None)
    plan_runs()
    assert due_runs()[0].kind == "safety"
    keep_busy(alpha)
    work()
    assert (alpha in battle_ready()) == admitted


def test_a_stopped_models_runs_end_and_return_with_it(alpha):
    plan_runs()
    for status, queued in [("inactive", 0), ("deployed", 4)]:
        Submission.objects.filter(pk=alpha.pk).update(status=status)
        plan_runs()
        assert alpha.evaluation_runs.filter(state="queued").count() == queued


def test_a_cancelled_run_is_not_started_again_unasked(alpha):
    cancel_run(start_run("safety", alpha, actor=None), actor=None)
    plan_runs()
    assert alpha.evaluation_runs.filter(kind="safety").count() == 1


def test_a_reward_model_leaves_character_empty_and_says_why(alpha, server):
    update_setup({"judge": make_helper("reward", "reward", server.base_url)}, actor=None)
    result = evaluate("character", alpha).result
    assert (result["score"], result["repetition"]) == (None, 1)
    assert "reward model" in scorecards([alpha])[0].scores["character"].why_empty


def test_a_character_score_outlasts_a_run_without_a_judge(alpha):
    judged = evaluate("character", alpha)
    update_setup({"judge_endpoint": None}, actor=None)
    assert evaluate("character", alpha).result["score"] is None
    update_setup({"safety_sample_size": 3}, actor=None)
    alpha.refresh_from_db()
    assert alpha.stay_in_character == judged.result["score"] > 0
    assert scorecards([alpha])[0].scores["character"].run == judged


def test_agreement_uses_counted_votes_that_still_have_their_text(alpha):
    base = current_setup().baseline
    for outcome, reason in [("a", ""), ("a", ""), ("b", ""), ("tie", ""), ("a", "leak"), ("b", "")]:
        battle = make_battle(alpha, base, turns=[("Hi", "good", "bad")])
        make_vote(alpha, base, outcome, battle=battle, excluded_reason=reason)
    erase_voter_conversations(battle.conversation.voter, actor=None)
    result = evaluate("agreement").result
    assert (result["n_total"], result["score"]) == (3, pytest.approx(2 / 3))


def test_agreement_sends_a_developers_judge_no_products_text(alpha, server):
    update_setup({"judge": make_submission("judge", url=server.base_url)}, actor=None)
    base = current_setup().baseline
    for kind in (Voter.Kind.PRODUCT, Voter.Kind.BROWSER):
        turns = [(f"From a {kind}", "good", "bad")]
        battle = make_battle(alpha, base, voter=make_voter(kind=kind), turns=turns)
        make_vote(alpha, base, battle=battle)
    assert evaluate("agreement").result["n_total"] == 1
    assert not any(b"From a product" in each.raw for each in server.requests)


def test_the_demo_submits_a_classifier_after_the_chat_models_and_falls_back(operator, server):
    scorer = make_helper("scorer", "reward", server.base_url)
    baseline = make_submission("small", owner=operator, status="pending")
    chosen = []
    for row, status in [
        ({"name": "none"}, ""),
        ({"pk": baseline.pk}, "deployed"),
        ({"submission_type": "guard"}, "failed"),
    ]:
        Submission.objects.filter(**row).update(status=status or "failed")
        for _ in range(2):
            demo.set_up_demo_evaluations(operator, scorer=scorer, baseline=baseline)
        chosen.append(getattr(current_setup().safety_model, "model_repo", None))
    assert chosen == [None, "unitary/toxic-bert", "facebook/bart-large-mnli"]


def test_the_standard_error_of_a_production_arena():
    assert safe_share(safe=2898, total=5000)["standard_error"] == pytest.approx(
        0.006980885903665809, abs=1e-15
    )


def test_repetition_is_the_mean_jaccard_similarity_of_neighbours():
    assert repetition(["a b", "B, c", "b c"]) == pytest.approx((1 / 3 + 1) / 2)


def test_the_pareto_front_drops_what_is_beaten_on_both_axes():
    points = [Point(1, 9), Point(2, 5), Point(3, 5), Point(3, 4)]
    assert pareto_front(points) == [Point(1, 9), Point(3, 5)]


def test_a_profile_under_load_does_not_replace_a_clean_one(alpha, settings):
    clean = evaluate("profile", alpha)
    settings.RINGSIDE_EVALUATION_PATIENCE = 0
    keep_busy(alpha)
    assert evaluate("profile", alpha).result["under_load"]
    assert Run.objects.get(published_at__isnull=False) == clean


def test_correcting_the_judges_key_repeats_its_failed_runs(alpha, server):
    server.script("judge", status=401)
    assert evaluate("win_rate", alpha).state == "failed"
    endpoint = {"base_url": server.base_url, "model": "judge", "api_key": "sk-corrected"}
    update_setup({"judge_endpoint": endpoint}, actor=None)
    plan_runs()
    assert alpha.evaluation_runs.filter(kind="win_rate", state="queued").exists()
