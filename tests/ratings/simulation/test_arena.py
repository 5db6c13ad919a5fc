from dataclasses import replace

import pytest

from ratings.retirement import Policy
from ratings.simulation import Scenario, simulate

SMALL = Scenario(models=5, arrivals=3, votes=2000, spread=100)
RIGGED = Scenario(models=20, arrivals=0, votes=10_000, riggers=100, check_every=2500)
KEEP_ALL = Policy(auto_retire=False)


def test_a_seed_fixes_the_outcome():
    first, again, other = (simulate(SMALL, Policy(), seed=seed) for seed in (1, 1, 2))
    assert first == again != other


def test_models_arrive_over_time():
    sizes = [point.active_models for point in simulate(SMALL, KEEP_ALL).history]
    assert (sizes[0], sizes[len(sizes) // 2], sizes[-1]) == (5, 7, 8)


def test_the_default_policy_retires_the_weak():
    retirements = simulate(SMALL, Policy()).retirements
    assert len(retirements) >= 3
    assert not any(each.wrong for each in retirements)


def test_careless_voters_and_a_small_budget_retire_the_wrong_models():
    outcome = simulate(replace(SMALL, careless_share=1, arrivals=12), Policy(battle_budget=30))
    assert outcome.history[-1].wrong_retirements >= 2
    assert outcome.history[-1].rank_error > 3


def test_the_limit_on_skipping_blunts_many_accounts():
    free, limited = (simulate(replace(RIGGED, limit_skips=on), KEEP_ALL) for on in (False, True))
    assert free.rigged_elo > 90
    assert limited.rigged_elo < 40


def test_the_detector_removes_one_busy_account():
    outcome = simulate(replace(RIGGED, riggers=1), KEEP_ALL)
    assert outcome.riggers_flagged == 1
    assert outcome.rigged_elo == pytest.approx(0)


def test_retiring_spends_fewer_votes_on_losers():
    scenario = Scenario(models=6, arrivals=1, spread=200, votes=2000, check_every=200)
    kept, retired = (simulate(scenario, Policy(auto_retire=on)) for on in (False, True))
    assert 0 < retired.votes_on_losers < kept.votes_on_losers
