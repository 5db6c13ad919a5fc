import math

import pytest
from hypothesis import given

from ratings import InvalidInput, rate
from ratings.compare import compare
from tests.ratings.votes import any_votes, battles_of, honest_votes, record


def between(wins, losses, **settings):
    return compare(rate(battles_of(record("x", "y", wins, losses))), "x", "y", **settings)


@pytest.mark.parametrize(
    ("wins", "losses", "verdict"),
    [
        (600, 400, "a"),
        (400, 600, "b"),
        (40, 0, "a"),
        (0, 40, "b"),
        (55, 45, "undecided"),
        (5000, 5000, "equivalent"),
        (101_000, 99_000, "equivalent"),
    ],
)
def test_the_verdict_follows_the_interval(wins, losses, verdict):
    assert between(wins, losses).verdict == verdict


def test_the_gap_is_a_less_b():
    assert between(600, 400).gap == pytest.approx(400 * math.log10(1.5))


def test_a_tighter_margin_takes_more_votes():
    assert between(5000, 5000, margin=5).verdict == "undecided"


def test_the_votes_left_are_enough_and_not_many_more():
    growth = 1 + between(110, 90).votes_left / 200
    enough = between(math.ceil(110 * growth), math.floor(90 * growth))
    too_few = between(round(99 * growth), round(81 * growth))
    assert (enough.verdict, enough.votes_left, too_few.verdict) == ("a", 0, "undecided")


@pytest.mark.parametrize("other", ["z", "unknown"])
def test_models_that_no_battles_connect_are_undecided(other):
    found = compare(rate(battles_of(record("x", "y", 9, 1), record("z", "w", 9, 1))), "x", other)
    assert (found.gap, found.lower, found.verdict) == (None, None, "undecided")


def test_voters_who_disagree_widen_the_interval():
    votes = record("x", "y", 600, voter="ann") + record("x", "y", 0, 400, voter="bob")
    assert compare(rate(battles_of(votes)), "x", "y").verdict == "undecided"


def test_polling_seldom_parts_two_equal_models():
    def is_parted(seed):
        battles = battles_of(honest_votes({"x": 1000, "y": 1000}, 1000, seed=seed))
        tables = (rate(battles.select(slice(n))) for n in range(50, 1001, 50))
        return any(compare(table, "x", "y").verdict in ("a", "b") for table in tables)

    assert sum(map(is_parted, range(40))) <= 2


@pytest.mark.parametrize("settings", [{"margin": -1}, {"margin": math.nan}, {"confidence": 1}])
def test_unusable_settings_are_named(settings):
    with pytest.raises(InvalidInput, match=next(iter(settings))):
        between(5, 5, **settings)


@given(any_votes)
def test_swapping_the_models_mirrors_the_interval(votes):
    table, (a, b) = rate(battles_of(votes)), (votes[0]["model_a"], votes[0]["model_b"])
    one, other = compare(table, a, b), compare(table, b, a)
    assert one.lower <= one.gap <= one.upper
    assert (one.lower, one.upper) == pytest.approx((-other.upper, -other.lower))
