import pytest

from ratings import Battles, rate
from ratings.compare import compare, samples_of
from ratings.simulation.studies import (
    FEWEST_VOTES,
    Panel,
    estimate_over_truth,
    false_winners,
    polls_worth_a_fit,
)


def verdict(battles):
    return compare(rate(battles), "a", "b", sample=samples_of(battles)["a"]).verdict


@pytest.mark.parametrize(
    "panel",
    [
        Panel(50, 10, effects=150, tastes=60),
        Panel(5, 30, effects=150, tastes=60),
        Panel(80, 4, effects=150, tastes=60, one_after_another=True),
    ],
)
def test_polling_after_every_vote_seldom_parts_equals(panel):
    assert false_winners(panel, seeds=60) <= 0.05


def test_votes_left_is_within_a_factor_of_two():
    panel = Panel(300, 20, effects=150, tastes=40, gap=100)
    assert 0.5 <= estimate_over_truth(panel, seeds=20, asked_after=60) <= 2


def test_the_simulation_skips_no_poll_that_names_a_winner():
    votes = Panel(50, 6, effects=100, tastes=30, gap=200, most_votes=150).votes(seed=1)
    named = {n for n in range(1, 151) if verdict(votes.select(slice(n))) != "undecided"}
    assert named
    assert named <= set(polls_worth_a_fit(votes))


def test_a_few_voters_who_see_no_difference_show_equivalence():
    who = [n % 3 for n in range(300)]
    ties = Battles.from_columns(["a"] * 300, ["b"] * 300, ["tie"] * 300, voter=who)
    assert verdict(ties) == "equivalent"


def test_three_voters_of_one_mind_name_a_winner_but_not_within_twenty_votes():
    sweep = Battles.from_columns(["a"] * 36, ["b"] * 36, ["a"] * 36, voter=[1, 2, 3] * 12)
    assert verdict(sweep) == "a"
    assert compare(rate(sweep.select(slice(FEWEST_VOTES - 1))), "a", "b").verdict == "undecided"


def test_one_voters_taste_is_no_verdict():
    def votes(voters):
        winners = ["a", "a", "b"] * 100
        who = [n // 3 % voters for n in range(300)]
        return Battles.from_columns(["a"] * 300, ["b"] * 300, winners, voter=who)

    assert (verdict(votes(1)), verdict(votes(10))) == ("undecided", "a")
