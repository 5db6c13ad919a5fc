from dataclasses import replace
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ratings import InvalidInput, rate
from ratings.evidence import Evidence
from ratings.retirement import Action, Contender, Policy, judge
from tests.ratings.votes import MODELS, any_vote, battles_of, record, settled_board

HOPELESS = record("new", "bronze", 100, 300)
CLOSE = record("new", "bronze", 190, 210)


def verdicts(*records, policy=None, anchor=None, **changes):
    table = rate(battles_of(*records), anchor=anchor)
    contenders = [
        replace(
            Contender(row.model, battles=row.num_battles, voters=9), **changes.get(row.model, {})
        )
        for row in table.rows
    ]
    return {verdict.model: verdict for verdict in judge(table, contenders, policy or Policy())}


def retired(*records, **settings):
    return {
        model
        for model, each in verdicts(*records, **settings).items()
        if each.action is Action.RETIRE
    }


def test_the_boundary_at_an_error_of_tau():
    assert Evidence(0, 50).upper_bound(0.95) == pytest.approx(164.85, abs=0.01)


@pytest.mark.parametrize("budget", [None, 100])
def test_a_rival_that_few_voters_have_judged_pushes_nobody_out(budget):
    votes, policy = (settled_board(), HOPELESS), Policy(battle_budget=budget)
    assert retired(*votes, policy=policy, bronze={"voters": 5}) == {"new"}
    assert retired(*votes, policy=policy, bronze={"voters": 4}) == set()


def test_a_proven_gap_retires_with_its_evidence():
    verdict = verdicts(settled_board(), HOPELESS)["new"]
    assert (verdict.action, verdict.bar, verdict.battles, verdict.voters) == (
        "retire",
        "bronze",
        400,
        9,
    )
    assert (verdict.gap, verdict.error) == pytest.approx((-190.8, 20.1), abs=0.1)
    assert "191 Elo (standard error 20) below the bar, bronze" in verdict.reason


def test_the_estimate_of_battles_left_comes_true():
    verdict = verdicts(settled_board(), CLOSE)["new"]
    assert verdict.action is Action.AT_RISK
    growth = 1 + verdict.battles_left / 400
    for factor, expected in ((0.85 * growth, set()), (1.15 * growth, {"new"})):
        longer = record("new", "bronze", round(190 * factor), round(210 * factor))
        assert retired(settled_board(), longer) == expected


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"protected": True}, "protected"),
        ({"battles": 29}, "before 30"),
        ({"voters": 4}, "4 of the 5"),
    ],
)
def test_protection_grace_and_too_few_voters_each_spare_a_model(change, why):
    verdict = verdicts(settled_board(), HOPELESS, policy=Policy(battle_budget=1), new=change)["new"]
    assert verdict.action is not Action.RETIRE
    assert why in verdict.reason


def test_a_protected_model_counts_towards_the_bar():
    assert retired(settled_board(), HOPELESS, gold={"protected": True}) == {"new"}


def test_an_unhealthy_model_does_not_count_towards_the_bar():
    assert retired(settled_board(), HOPELESS, gold={"healthy": False}) == set()


def test_a_model_with_no_path_to_the_bar_stays():
    verdict = verdicts(settled_board(), record("x", "y", 900, 100))["y"]
    assert verdict.action is Action.KEEP
    assert "path" in verdict.reason


def test_a_model_without_battles_stays():
    (verdict,) = judge(rate(battles_of()), [Contender("new")], Policy())
    assert verdict.action is Action.KEEP


def test_a_spent_budget_retires_an_unproven_model():
    assert retired(settled_board(), CLOSE, policy=Policy(battle_budget=400)) == {"new"}
    assert (
        verdicts(settled_board(), CLOSE, policy=Policy(battle_budget=450))["new"].battles_left == 50
    )


@pytest.mark.parametrize("budget", [None, 100])
def test_a_lucky_newcomer_costs_nobody_their_place(budget):
    assert (
        retired(settled_board(), record("new", "gold", 2), policy=Policy(battle_budget=budget))
        == set()
    )


def test_a_model_that_loses_every_battle_retires_promptly():
    losses = [record("new", rival, losses=10) for rival in ("gold", "silver", "bronze")]
    assert retired(settled_board(), *losses) == {"new"}


def test_votes_without_a_single_upset_retire_the_last():
    assert retired(*(record(a, b, 30) for a, b in combinations("abcd", 2))) == {"d"}


def test_a_few_losses_prove_nothing_however_many_other_battles():
    assert (
        retired(settled_board(), record("x", "bronze", losses=3), record("x", "y", 500, 500))
        == set()
    )


def test_a_model_that_met_only_the_strong_stays():
    assert retired(settled_board(), record("new", "gold", 450, 550)) == {"bronze"}


def test_the_anchor_changes_no_verdict():
    plain, anchored = (
        verdicts(settled_board(), HOPELESS, anchor=each) for each in (None, ("new", 0))
    )
    assert [each.reason for each in plain.values()] == [each.reason for each in anchored.values()]


def test_a_bad_policy_names_every_fault():
    with pytest.raises(InvalidInput, match=r"keep_best.*confidence.*battle_budget"):
        Policy(keep_best=1, confidence=float("nan"), battle_budget=0)


operator_action = st.tuples(
    st.sampled_from(MODELS),
    st.sampled_from(
        [
            {"protected": True},
            {"protected": False},
            {"healthy": True},
            {"healthy": False},
            {"battles": 0},
        ]
    ),
)
eager_policy = st.builds(
    Policy,
    keep_best=st.integers(2, 3),
    confidence=st.sampled_from([0.5, 0.95]),
    min_battles=st.just(0),
    min_voters=st.just(0),
    battle_budget=st.sampled_from([None, 1]),
)


@given(st.lists(st.tuples(any_vote, operator_action), min_size=5, max_size=20), eager_policy)
def test_nothing_retires_a_protected_model_or_leaves_fewer_than_two(steps, policy):
    arena, votes = {model: Contender(model, battles=1) for model in MODELS}, []
    for vote, (model, change) in steps:
        votes.append(vote)
        arena[model] = replace(arena.get(model, Contender(model, battles=1)), **change)
        healthy = sum(each.healthy for each in arena.values())
        for verdict in judge(rate(battles_of(votes)), list(arena.values()), policy):
            if verdict.action is Action.RETIRE:
                assert not arena.pop(verdict.model).protected
        assert sum(each.healthy for each in arena.values()) >= min(healthy, policy.keep_best)
