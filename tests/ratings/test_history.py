"""Long histories: intervals for today's models, and the quick fit against the full one."""

from dataclasses import astuple, replace

import numpy as np
import pytest

from benchmarks.common.succession import current_models, succession
from ratings import Battles, rate
from ratings.history import Summary, refit, summarise
from tests.ratings.votes import battles_of, record, width

MODELS = 120
CURRENT = current_models(MODELS)


def among(battles, models):
    chosen = np.isin(battles.models, models)
    return battles.select(chosen[battles.a] & chosen[battles.b])


def quick_and_full(earlier, battles, current=CURRENT, **options):
    summary = Summary.from_bytes(summarise(earlier, current, **options)[1].to_bytes())
    return refit(summary, among(battles, current)), rate(battles, current=current, **options)


def assert_agree(quick, full, elo):
    for row in quick.rows:
        other = full[row.model]
        assert row.elo_rating == pytest.approx(other.elo_rating, abs=elo)
        assert row.elo_lower == pytest.approx(other.elo_lower, abs=elo)
        assert (row.num_wins, row.num_losses) == (other.num_wins, other.num_losses)
        assert row.provisional == other.provisional


def test_predecessors_do_not_widen_the_intervals_of_today():
    battles = succession(300)
    current = current_models(300)
    plain, today = rate(battles), rate(battles, current=current)
    alone = rate(among(battles, current))
    assert today.against_current
    assert today.ratings == pytest.approx(plain.ratings)
    for model in current:
        assert width(today[model]) < 1.1 * width(alone[model]) < width(plain[model])


def test_where_all_have_met_the_intervals_stay_against_all():
    battles = succession(MODELS, running=MODELS, votes_each=100)
    table = rate(battles, current=CURRENT)
    assert not table.against_current
    assert table.standard_errors == pytest.approx(rate(battles).standard_errors)


def test_rank_ranges_among_some_ignore_the_rest():
    votes = record("x", "y", 80, 20), record("y", "z", 51, 49), record("x", "old", 1, 1)
    ranges = rate(battles_of(*votes)).rank_ranges(["x", "y", "z", "unrated"])
    assert ranges == {"x": (1, 1), "y": (2, 3), "z": (2, 3)}


OPTIONS = [{}, {"style_control": True}, {"anchor": ("0003", 900)}, {"anchor": (CURRENT[0], 900)}]


@pytest.mark.parametrize("running", [5, MODELS], ids=["chain", "all have met"])
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_on_the_same_votes_the_quick_fit_is_the_full_one(running, options):
    battles = succession(MODELS, running=running)
    quick, full = quick_and_full(battles, battles, **options)
    assert quick.drift < 0.01
    for row in quick.rows:
        assert astuple(row)[1:] == pytest.approx(astuple(full[row.model])[1:], abs=0.01)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_fifty_votes_later_the_two_agree_within_one_elo(options):
    battles = succession(MODELS)
    assert_agree(*quick_and_full(battles.select(slice(-50)), battles, **options), elo=1)


def test_weights_count_in_the_quick_fit():
    battles = succession(MODELS)
    battles = replace(battles, weight=np.where(battles.voter % 3, 1, 0.2))
    assert_agree(*quick_and_full(battles.select(slice(-20)), battles), elo=1)


@pytest.mark.parametrize(("wins", "losses"), [(1, 0), (0, 6), (25, 15)])
def test_a_newcomer_needs_no_full_fit(wins, losses):
    old = succession(MODELS)
    added = wins + losses
    battles = Battles(
        (*old.models, "new"),
        np.r_[old.a, [MODELS] * added],
        np.r_[old.b, [MODELS - 1] * added],
        np.r_[old.score, [1] * wins, [0] * losses],
    )
    earlier = battles.select(slice(len(old)))
    quick, full = quick_and_full(earlier, battles, [*CURRENT, "new"])
    assert len(quick.rows) == 6
    assert_agree(quick, full, elo=1)


def test_the_drift_is_how_far_a_full_fit_would_move_the_past():
    battles = succession(MODELS)
    earlier = battles.select(slice(-900))
    quick, full = quick_and_full(earlier, battles)
    moved = np.abs(full.ratings - rate(earlier).ratings)[: -len(CURRENT)].max()
    assert moved > 0.5
    assert quick.drift == pytest.approx(moved, rel=0.1)


def test_newcomers_who_met_only_each_other_need_a_full_fit():
    summary = summarise(succession(MODELS), CURRENT)[1]
    assert refit(summary, battles_of(record("x", "y", 1))) is None


def test_current_models_that_never_met_have_no_summary():
    assert summarise(battles_of(record("x", "y", 1), record("v", "w", 1)), ["x", "v"])[1] is None
