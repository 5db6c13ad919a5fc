"""The fast fit against a slow, obvious one on a full design matrix."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from ratings import Battles, InvalidInput, rate
from ratings.fitting import bradley_terry as fit
from ratings.fitting import parallel
from ratings.simulation.crowd import honest_scores

ELO = 400 / np.log(10)


def random_battles(models=6, votes=6000, voters=300, soft=False):
    """Longer replies win, and the last model's are the longest."""
    rng = np.random.default_rng(1)
    a = rng.integers(models, size=votes)
    b = (a + rng.integers(1, models, size=votes)) % models
    means = np.outer(np.linspace(1, 4, models), [100, 1, 2, 2])
    style_a, style_b = (rng.poisson(means[side] * rng.gamma(4, size=(votes, 4))) for side in (a, b))
    gaps = 300 * ((style_a - style_b) / (style_a + style_b + 1))[:, 0]
    score = honest_scores(gaps, 0.2, rng.random(votes))
    if soft:
        score = np.abs(score - 0.4 * rng.random(votes))
    names = np.array([f"{n:04}" for n in range(models)])
    voter = rng.integers(voters, size=votes)
    return Battles.from_columns(
        names[a], names[b], score, voter=voter, style_a=style_a, style_b=style_b
    )


def slow_fit(battles, style_control):
    size, y = len(battles.models), battles.score
    x = np.eye(size)[battles.a] - np.eye(size)[battles.b]
    if style_control:
        x = np.hstack([x, battles.style])

    def loss(estimates):
        return -(y @ log_expit(x @ estimates) + (1 - y) @ log_expit(-x @ estimates))

    estimates = minimize(loss, np.zeros(x.shape[1]), jac="3-point").x
    p = expit(x @ estimates)
    bread = np.linalg.pinv(x.T @ (x * (p * (1 - p))[:, None]), rcond=1e-10)[:size]
    by_vote = x * (y - p)[:, None]
    by_voter = np.array([by_vote[battles.voter == each].sum(axis=0) for each in set(battles.voter)])
    by_voter *= np.sqrt(len(by_voter) / (len(by_voter) - 1))
    errors = [ELO * np.sqrt(np.diag(bread @ u.T @ u @ bread.T)) for u in (by_vote, by_voter)]
    return 1000 + ELO * (estimates[:size] - estimates[:size].mean()), *errors


@pytest.mark.parametrize("style_control", [False, True])
@pytest.mark.parametrize("soft", [False, True])
def test_ratings_and_both_errors_match_the_slow_fit(style_control, soft):
    battles = random_battles(votes=12_000, soft=soft)
    table = rate(battles, style_control=style_control)
    ratings, plain, clustered = slow_fit(battles, style_control)
    assert table.ratings == pytest.approx(ratings, abs=0.3 if style_control else 0.001)
    assert np.sqrt(table.covariance.diagonal()) == pytest.approx(plain, rel=0.005)
    assert np.sqrt(table.clustered_covariance.diagonal()) == pytest.approx(clustered, rel=0.01)


def test_style_control_removes_the_reward_for_length():
    battles = random_battles()
    controlled = rate(battles, style_control=True)
    assert np.ptp(rate(battles).ratings) > 140
    assert np.ptp(controlled.ratings) < 40
    assert controlled.style_weights["length"] > 80
    assert abs(controlled.style_weights["bold"]) < 15


def test_style_control_needs_features():
    with pytest.raises(InvalidInput, match="style features"):
        rate(replace(random_battles(), style=None), style_control=True)


def test_unknown_style_changes_nothing():
    battles = random_battles()
    unknown = np.full((len(battles), 4), np.nan)
    blank = Battles.from_columns(
        battles.a, battles.b, battles.score, style_a=unknown, style_b=unknown
    )
    assert rate(blank, style_control=True).ratings == pytest.approx(rate(battles).ratings)


@pytest.mark.parametrize("style_control", [False, True])
def test_the_paths_for_large_inputs_agree_with_those_for_small(monkeypatch, style_control):
    small = rate(random_battles(), style_control=style_control)
    monkeypatch.setattr(parallel, "BLOCK_ROWS", 500)
    monkeypatch.setattr(parallel, "MIN_ROWS_FOR_THREADS", 0)
    monkeypatch.setattr(fit, "MIN_MODELS_FOR_ITERATION", 0)
    battles = random_battles()
    mostly_idle = replace(battles, voter=battles.voter * 1000, voters=range(300_000))
    large = rate(mostly_idle, style_control=style_control)
    assert large.ratings == pytest.approx(small.ratings)
    assert large.covariance == pytest.approx(small.covariance)
    assert large.clustered_covariance == pytest.approx(small.clustered_covariance)


def test_the_error_by_prompt_matches_the_slow_fit():
    battles = random_battles()
    hashed = replace(battles, voter=None, prompt=battles.voter.astype(np.int64) * 10**12)
    errors = np.sqrt(rate(hashed).prompt_covariance.diagonal())
    assert errors == pytest.approx(slow_fit(battles, False)[2], rel=0.015)


@pytest.mark.parametrize("spans", [[3], [1, 2, 5, 12]], ids=["steady", "varying"])
def test_a_feature_that_only_one_model_uses_is_dropped(spans):
    battles = random_battles()
    side = (battles.a == 0).astype(int) - (battles.b == 0)
    count = np.random.default_rng(0).choice(spans, len(battles))
    bold = replace(battles, style=np.c_[battles.style[:, :3], side * count / (count + 1)])
    without = replace(battles, style=battles.style * [1, 1, 1, 0])
    table, expected = (rate(each, style_control=True) for each in (bold, without))
    assert (table.dropped_features, expected.dropped_features) == (("bold",), ())
    assert table.style_weights == pytest.approx(expected.style_weights)
    assert table.ratings == pytest.approx(expected.ratings)
    assert table.standard_errors == pytest.approx(expected.standard_errors)


def test_two_features_that_always_go_together_are_kept():
    battles = random_battles()
    twins = replace(battles, style=battles.style[:, [0, 1, 1, 3]])
    assert rate(twins, style_control=True).dropped_features == ()
