import csv
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ratings import Battles, InvalidInput, rate
from tests.ratings.votes import any_votes, battles_of, real_votes, record, settled_board, width
from tests.support import public_data


def gaps(table):
    """What must not depend on how the votes are written down."""
    return np.array(
        [[table[model].elo_rating, table[model].standard_error] for model in table.models]
    )


def test_real_votes_match_the_reference():
    battles = real_votes()
    clustered, plain = (
        rate(battles),
        rate(Battles(battles.models, battles.a, battles.b, battles.score)),
    )
    with public_data("llmfao-ratings.csv").open() as file:
        reference = list(csv.DictReader(file))
    assert len(reference) == len(clustered.rows) == 59
    for expected in reference:
        row = clustered[expected["model"]]
        errors = float(expected["se_sandwich"]), float(expected["se_clustered"])
        assert row.elo_rating == pytest.approx(float(expected["rating"]), abs=0.001)
        assert row.standard_error == pytest.approx(max(errors), rel=0.1)
        assert plain[row.model].standard_error == pytest.approx(errors[0], rel=0.1)
        assert [row.num_battles, row.num_wins, row.num_ties] == [
            int(expected[name]) for name in ("battles", "wins", "ties")
        ]


def test_three_wins_in_four_are_191_elo():
    table = rate(battles_of(record("x", "y", 70, 20, 10)))
    assert table.difference("x", "y")[0] == pytest.approx(400 * np.log10(3))
    assert table.win_chance("x", "y") == pytest.approx(0.75)


def test_win_ratio_of_a_production_arena():
    assert rate(battles_of(record("x", "y", 6505, 6699)))["x"].win_ratio == 0.49265374129051803


def test_the_first_vote_shows():
    first, second = rate(battles_of(record("x", "y", losses=1))).rows
    assert (first.model, first.num_wins, first.provisional) == ("y", 1, True)
    assert first.elo_rating > 1000 > second.elo_rating


@pytest.mark.parametrize("wins", [1, 2, 3, 4])
def test_a_short_unbeaten_run_does_not_top_a_settled_board(wins):
    table = rate(battles_of(settled_board(), record("new", "gold", wins)))
    assert table.rows[0].model == "gold"
    assert table["gold"].elo_rating < table["new"].elo_rating < 1600
    assert width(table["new"]) > 600


def test_a_winless_model_is_finite_and_uncertain():
    row = rate(battles_of(settled_board(), record("new", "bronze", losses=50)))["new"]
    assert 0 < row.elo_rating < 500
    assert width(row) > 400


def test_a_newcomer_barely_moves_the_settled_models():
    before = rate(battles_of(settled_board()))
    after = rate(battles_of(settled_board(), record("new", "gold", 2), record("new", "bronze", 2)))
    for row in before.rows:
        assert after[row.model].elo_rating == pytest.approx(row.elo_rating, abs=0.1)
        assert width(after[row.model]) == pytest.approx(width(row), rel=0.01)


def test_two_ties_give_a_wide_interval():
    assert width(rate(battles_of(record("x", "y", ties=2)))["x"]) > 400


def test_eleven_wins_against_nine_settle_no_rank():
    rows = rate(battles_of(record("x", "y", 11, 9))).rows
    assert [(row.rank_best, row.rank_worst) for row in rows] == [(1, 2), (1, 2)]


def test_clear_gaps_settle_every_rank():
    rows = rate(battles_of(settled_board())).rows
    assert [(row.rank, row.rank_best, row.rank_worst) for row in rows] == [
        (n, n, n) for n in (1, 2, 3)
    ]


@pytest.mark.parametrize("wins", [1, 1000])
def test_a_chain_of_wins_is_finite_and_in_order(wins):
    names = [f"{n:02}" for n in range(15)]
    table = rate(battles_of(*(record(a, b, wins) for a, b in pairwise(names))))
    assert np.isfinite(gaps(table)).all()
    assert (np.diff(table.ratings) < 0).all()


def test_groups_that_never_met_are_ranked_apart():
    table = rate(battles_of(record("x", "y", 90, 10), settled_board()))
    assert [(row.group, row.rank) for row in table.rows] == [(0, 1), (0, 2), (0, 3), (1, 1), (1, 2)]
    assert table.difference("x", "gold") is None
    assert table.win_chance("x", "gold") is None


def test_a_model_that_met_only_the_strong_rates_high():
    table = rate(battles_of(settled_board(), record("brave", "gold", 450, 550)))
    assert table["brave"].win_ratio < table["silver"].win_ratio
    assert table["brave"].elo_rating > table["silver"].elo_rating


@pytest.mark.parametrize("extra", [record("x", "y", 3), record("x", "gold", 10, 90)])
def test_unrelated_models_leave_a_gap_alone(extra):
    before, after = (rate(battles_of(settled_board(), more)) for more in ([], extra))
    assert after.difference("gold", "bronze") == pytest.approx(
        before.difference("gold", "bronze"), rel=1e-3
    )


def test_an_anchor_only_shifts_the_table():
    battles = battles_of(settled_board())
    plain, anchored = rate(battles), rate(battles, anchor=("bronze", 1200))
    assert anchored["bronze"].elo_rating == 1200
    assert np.ptp(gaps(anchored) - gaps(plain), axis=0) == pytest.approx([0, 0], abs=1e-9)


@pytest.mark.parametrize("anchor", [("nobody", 1000), ("gold", float("nan"))])
def test_a_bad_anchor_is_refused(anchor):
    with pytest.raises(InvalidInput, match="anchor"):
        rate(battles_of(settled_board()), anchor=anchor)


def test_one_voter_alone_has_no_clustered_error():
    assert rate(battles_of(record("x", "y", 6, 4, voter="ann"))).clustered_covariance is None


def test_voters_who_disagree_widen_the_interval():
    split = battles_of(record("x", "y", 90, 10, voter="ann"), record("x", "y", 10, 90, voter="bob"))
    assert width(rate(split)["x"]) > 5 * width(rate(battles_of(record("x", "y", 100, 100)))["x"])


@given(any_votes, st.booleans(), st.randoms(use_true_random=False))
def test_order_sides_and_names_do_not_matter(votes, style_control, random):
    def rewritten(vote):
        vote = vote | {side: chr(300 - ord(vote[side])) for side in ("model_a", "model_b")}
        swapped = {
            f"{key}_{x}": vote[f"{key}_{y}"] for key in ("model", "style") for x, y in ("ab", "ba")
        }
        return random.choice([vote, vote | swapped | {"winner": 1 - vote["winner"]}])

    others = [rewritten(vote) for vote in random.sample(votes, len(votes))]
    table, other = (rate(battles_of(each), style_control=style_control) for each in (votes, others))
    assert gaps(other)[::-1] == pytest.approx(gaps(table), rel=1e-4)


@given(any_votes, st.booleans())
def test_any_votes_give_a_finite_consistent_table(votes, style_control):
    table = rate(battles_of(votes), style_control=style_control)
    assert sum(row.num_battles for row in table.rows) == 2 * sum(vote["count"] for vote in votes)
    for row in table.rows:
        assert -np.inf < row.celo_rating < row.elo_rating < row.elo_upper < np.inf
        assert abs(row.elo_rating) < 20_000
        assert row.rank_best <= row.rank <= row.rank_worst


@given(any_votes, st.booleans())
def test_a_count_equals_repeated_rows(votes, style_control):
    votes = [vote | {"count": min(vote["count"], 7)} for vote in votes]
    repeated = [vote | {"count": None} for vote in votes for _ in range(vote["count"])]
    table, other = (
        rate(battles_of(each), style_control=style_control) for each in (votes, repeated)
    )
    assert gaps(other) == pytest.approx(gaps(table), rel=1e-6)


def test_halves_of_the_real_votes_split_by_prompt_agree_within_their_intervals():
    with public_data("llmfao-crowd-comparisons.csv").open() as file:
        prompts = [row["prompt"] for row in csv.DictReader(file)]
    battles = replace(real_votes(), prompt=np.unique(prompts, return_inverse=True)[1])
    rng, agreed = np.random.default_rng(0), []
    for _ in range(60):
        half = (rng.permutation(battles.prompt.max() + 1) % 2 == 0)[battles.prompt]
        one, other = rate(battles.select(half)), rate(battles.select(~half))
        agreed += [
            abs(row.elo_rating - other[row.model].elo_rating)
            <= np.hypot(width(row), width(other[row.model])) / 2
            for row in one.rows
        ]
    assert 0.92 <= np.mean(agreed) <= 0.98


def test_prompts_that_disagree_widen_the_interval():
    split = battles_of(
        record("x", "y", 90, 10, prompt="sum"), record("x", "y", 10, 90, prompt="ode")
    )
    assert width(rate(split)["x"]) > 5 * width(rate(replace(split, prompt=None))["x"])


@pytest.mark.parametrize("prompts", [range(20), [None] * 20, ["one"] * 20], ids=str)
def test_distinct_or_unknown_prompts_or_a_single_one_change_nothing(prompts):
    columns = ["x"] * 20, ["y"] * 20, ["a"] * 14 + ["b"] * 6
    with_prompts = Battles.from_columns(*columns, prompt=list(prompts))
    assert rate(with_prompts).rows == rate(Battles.from_columns(*columns)).rows


@pytest.mark.parametrize("style_control", [False, True])
def test_a_weight_moves_the_rating_as_a_count_does_and_leaves_the_record(style_control):
    even = {"style_a": [1] * 4, "style_b": [1] * 4}
    votes = record("x", "y", 3000, weight=0.1, **even), record("x", "y", 0, 100, **even)
    table = rate(battles_of(*votes), style_control=style_control)
    gap, error = table.difference("x", "y")
    assert (gap, table["x"].num_wins) == (pytest.approx(400 * np.log10(3)), 3000)
    scatter, information = 3000 * (0.1 / 4) ** 2 + 100 * (3 / 4) ** 2, 400 * 3 / 16
    assert error == pytest.approx(400 / np.log(10) * scatter**0.5 / information, rel=0.01)


@pytest.mark.parametrize("weight", [0, -1, float("nan"), float("inf")])
def test_a_weight_must_be_above_zero(weight):
    with pytest.raises(InvalidInput, match="Battle 1: weight"):
        Battles.from_columns(["x"], ["y"], ["a"], weight=[weight])
