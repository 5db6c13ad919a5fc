from datetime import timedelta

import pytest
from django.utils import timezone

from arena.battles.models import Vote, Voter
from arena.battles.voting.exclusions import clear_voter, void_vote
from arena.core.policy import update_policy
from arena.evaluations.configuration import update_setup
from arena.leaderboard.compute.recompute import recompute_ratings
from arena.leaderboard.models import DryRun
from arena.leaderboard.retirement import review
from arena.leaderboard.retirement.risk import BENCHED, latest_risks, retirement_events
from arena.leaderboard.standings import latest_snapshot
from arena.leaderboard.tasks import THROTTLED_JOBS
from arena.submissions.availability import battle_ready
from arena.submissions.lifecycle import actions, transitions
from arena.submissions.models import BlendMember, Submission
from tests.arena.battles.factories import make_voter
from tests.arena.leaderboard.factories import play, ratings, run_jobs
from tests.arena.submissions.factories import make_submission

pytestmark = pytest.mark.django_db


def status_of(submission):
    submission.refresh_from_db()
    return submission.status


def risk_of(submission):
    return latest_risks().get(submission=submission)


def reactivate(submission):
    transitions.make_transition(actions.activate(submission, actor=None), transitions.DEPLOY)


def set_aside(submission):
    later = timezone.now() + timedelta(hours=1)
    Submission.objects.filter(pk=submission.pk).update(set_aside_until=later)


def test_a_proven_loser_retires_with_its_evidence(trio, loser):
    run_jobs()
    assert [status_of(each) for each in (*trio, loser)] == [*["deployed"] * 3, "inactive"]
    change = loser.status_changes.get()
    evidence, rows = change.evidence, ratings()
    assert evidence["gap"] == pytest.approx(
        rows["weak_v1"].elo_rating - rows[evidence["bar"]].elo_rating
    )
    assert 30 < evidence["error"] < 120
    assert (evidence["battles"], evidence["voters"]) == (120, 30)
    assert evidence["bar"] in change.reason


@pytest.mark.parametrize(
    "setting", [{"auto_retire": False}, {"keep_best": 4}, {"min_battles": 121}, {"min_voters": 31}]
)
def test_a_setting_holds_retirement_back_until_it_is_undone(loser, setting):
    update_policy(setting, actor=None)
    run_jobs()
    assert status_of(loser) == "deployed"
    defaults = {"auto_retire": True, "keep_best": 3, "min_battles": 120, "min_voters": 30}
    update_policy(defaults, actor=None)
    run_jobs()
    assert status_of(loser) == "inactive"


@pytest.mark.parametrize("setting", [{"battle_budget": 150}, {"confidence": 0.5}])
def test_a_setting_retires_a_model_that_is_only_at_risk(trio, setting):
    middling = make_submission("middling")
    for rival in trio:
        play(middling, rival, 19, 31, live=True)
    update_policy({"confidence": 0.9999}, actor=None)
    run_jobs()
    assert risk_of(middling).action == "at_risk"
    assert risk_of(middling).battles_left > 0
    update_policy(setting, actor=None)
    run_jobs()
    assert status_of(middling) == "inactive"


def test_a_protected_model_stays_until_it_is_unprotected(loser, operator):
    actions.protect(loser, actor=operator)
    run_jobs()
    assert status_of(loser) == "protected"
    actions.unprotect(loser, actor=operator)
    run_jobs()
    assert status_of(loser) == "inactive"


@pytest.fixture
def blend(loser):
    blend = make_submission("blend", submission_type="blend")
    BlendMember.objects.create(blend=blend, member=loser, weight=1e-6)
    run_jobs()
    run_jobs()
    return blend


def test_a_hopeless_member_leaves_the_battles_and_still_serves_its_blend(loser, blend):
    assert (status_of(loser), risk_of(loser).reason) == ("deployed", BENCHED)
    assert (loser in battle_ready(), blend in battle_ready()) == (False, True)


def test_a_benched_member_retires_after_its_blend(loser, blend):
    actions.deactivate(blend, actor=None)
    run_jobs()
    assert status_of(loser) == "inactive"


def test_protection_brings_a_benched_member_back(loser, blend):
    actions.protect(loser, actor=None)
    assert loser in battle_ready()


@pytest.mark.parametrize("role", ["judge", "baseline"])
def test_the_judge_or_baseline_stays_while_it_is_that(loser, role):
    update_setup({role: loser}, actor=None)
    run_jobs()
    assert status_of(loser) == "deployed"
    update_setup({role: None}, actor=None)
    run_jobs()
    assert status_of(loser) == "inactive"


def test_a_model_that_cannot_battle_sets_no_bar(trio, loser):
    set_aside(trio[0])
    run_jobs()
    assert status_of(loser) == "deployed"


def test_a_low_win_rate_against_giants_retires_nobody(trio):
    giant, strong = make_submission("giant", status="inactive"), make_submission("strong")
    for rival in trio:
        play(giant, rival, 57, 3)
    play(strong, giant, 30, 70, live=True)
    run_jobs()
    assert (ratings()["strong_v1"].win_ratio, ratings()["strong_v1"].rank) == (0.3, 2)
    assert status_of(strong) == "deployed"


def test_a_model_with_no_path_to_the_bar_stays(trio):
    stranger = make_submission("stranger")
    play(stranger, make_submission("other", status="inactive"), 1, 99, live=True)
    run_jobs()
    assert status_of(stranger) == "deployed"


def test_an_anchor_changes_no_retirement(trio, loser, settings):
    settings.RINGSIDE_ANCHOR = ("weak_v1", 3000.0)
    run_jobs()
    assert [status_of(each) for each in (*trio, loser)] == [*["deployed"] * 3, "inactive"]


def test_an_activated_model_gets_fresh_battles_first(trio, loser):
    run_jobs()
    reactivate(loser)
    play(loser, trio[0], 0, 29, live=True)
    run_jobs()
    assert (status_of(loser), risk_of(loser).battles) == ("deployed", 29)
    play(loser, trio[0], 0, 1, live=True)
    run_jobs()
    assert status_of(loser) == "inactive"


def test_imported_and_excluded_votes_do_not_use_up_the_grace(trio):
    weak = make_submission("weak")
    play(weak, trio[0], 5, 95, voters=[make_voter(kind="imported") for _ in range(10)])
    play(weak, trio[1], 0, 50, live=True, excluded_reason="leak")
    run_jobs()
    assert (status_of(weak), risk_of(weak).battles, risk_of(weak).voters) == (
        "deployed",
        0,
        0,
    )


def test_one_voter_retires_nothing(trio):
    weak, voter = make_submission("weak"), make_voter()
    clear_voter(voter, actor=None)
    for rival in trio:
        play(weak, rival, 3, 37, live=True, voters=[voter])
    run_jobs()
    assert (status_of(weak), risk_of(weak).voters) == ("deployed", 1)


def test_a_dry_run_records_once_and_retires_nothing(trio, loser):
    update_policy({"dry_run": True}, actor=None)
    run_jobs()
    play(loser, trio[0], 0, 5, live=True)
    run_jobs()
    assert status_of(loser) == "deployed"
    assert [(each.submission, each.evidence["battles"]) for each in DryRun.objects.all()] == [
        (loser, 120)
    ]
    update_policy({"dry_run": False}, actor=None)
    run_jobs()
    assert status_of(loser) == "inactive"


def void_a_vote(loser, trio):
    void_vote(Vote.objects.filter(submission_a=loser).first(), actor=None)


def void_and_recompute(loser, trio):
    void_a_vote(loser, trio)
    recompute_ratings()


def start_afresh(loser, trio):
    reactivate(actions.deactivate(loser, actor=None))


def review_while(interfere, monkeypatch):
    as_risks = review.as_risks
    recompute_ratings()

    def judge_then_interfere(*arguments):
        risks = as_risks(*arguments)
        interfere()
        return risks

    monkeypatch.setattr(review, "as_risks", judge_then_interfere)
    THROTTLED_JOBS["review"].run()


@pytest.mark.parametrize(
    "action",
    [
        pytest.param(lambda loser, _: actions.protect(loser, actor=None), id="protect"),
        pytest.param(lambda _, trio: actions.deactivate(trio[0], actor=None), id="lose a rival"),
        pytest.param(lambda _, trio: set_aside(trio[0]), id="a rival fails"),
        pytest.param(lambda *_: update_policy({"auto_retire": False}, actor=None), id="switch off"),
        void_a_vote,
        void_and_recompute,
        start_afresh,
    ],
)
def test_an_action_during_the_review_stops_the_retirement(trio, loser, monkeypatch, action):
    review_while(lambda: action(loser, trio), monkeypatch)
    assert status_of(loser) in ("deployed", "protected")


def test_votes_arriving_during_the_review_do_not_put_it_off(trio, loser, monkeypatch):
    review_while(lambda: (play(*trio[:2], 1, 1), recompute_ratings()), monkeypatch)
    assert status_of(loser) == "inactive"


@pytest.fixture
def victim(trio):
    """As good as the others, in the eyes of twelve honest voters."""
    model, voters = make_submission("victim"), [make_voter() for _ in range(12)]
    for rival in trio:
        play(model, rival, 24, 24, live=True, voters=voters)
    return model


def rig(model, rivals, *, kind):
    riggers = [make_voter(kind=kind) for _ in range(5)]
    for rival in rivals:
        play(model, rival, 100, voters=riggers, live=kind != "imported")
    return riggers


def test_riggers_are_flagged_before_anyone_retires(trio, victim):
    riggers = [make_voter()]
    play(trio[0], victim, 100, voters=riggers, live=True)
    update_policy({"battle_budget": 200}, actor=None)
    recompute_ratings()
    assert latest_risks().filter(action="retire").exists()
    run_jobs()
    assert set(Voter.objects.exclude(flagged_at=None)) == set(riggers)
    assert not retirement_events().exists()


def test_a_flag_excludes_live_votes_until_it_is_cleared(trio, victim, operator):
    riggers = rig(victim, trio, kind="browser")
    run_jobs()
    assert latest_snapshot().excluded == {"flagged": 300}
    assert Voter.objects.get(pk=riggers[0].pk).flag_evidence["model"] == "victim_v1"
    clear_voter(riggers[0], actor=operator)
    run_jobs()
    assert latest_snapshot().excluded == {"flagged": 240}


def test_imported_riggers_are_only_reported(trio, victim):
    riggers = rig(victim, trio, kind="imported")
    run_jobs()
    assert set(Voter.objects.exclude(flagged_at=None)) == set(riggers)
    assert latest_snapshot().excluded == {}
