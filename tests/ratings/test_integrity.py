import pytest
from hypothesis import given

from ratings.integrity import find_riggers
from tests.ratings.votes import (
    any_votes,
    battles_of,
    honest_votes,
    real_votes,
    record,
    settled_board,
)

POOL = {f"m{n}": 1000 + 20 * n for n in range(8)}


def flagged(*records, **settings):
    return [flag.voter for flag in find_riggers(battles_of(*records), **settings)]


def test_a_rigger_is_flagged_with_the_evidence():
    rigged = record("m7", "m2", 1, 40, 2, voter="rigger")
    (flag,) = find_riggers(battles_of(honest_votes(POOL, 4000), rigged))
    assert (flag.voter, flag.model, flag.wins, flag.ties, flag.losses) == ("rigger", "m2", 40, 2, 1)
    assert flag.expected_score == pytest.approx(0.36, abs=0.04)
    assert "43 battles with m2 it scored 95%" in flag.reason


def test_the_threshold_decides_who_is_flagged():
    votes = honest_votes(POOL, 4000), record("m7", "m2", 1, 40, 2, voter="rigger")
    (flag,) = find_riggers(battles_of(*votes))
    assert flagged(*votes, threshold=1000) == ["rigger"]
    assert flagged(*votes, threshold=2 * flag.e_value) == []


def test_a_rigger_with_most_of_a_models_votes_cannot_hide_in_the_fit():
    rigged = record("new", "m0", 5000, voter="rigger")
    assert flagged(
        honest_votes(POOL, 2000), honest_votes({"new": 1000, "m0": 1000}, 40), rigged
    ) == ["rigger"]


def test_riggers_do_not_cover_for_each_other():
    ring = [record("m0", f"m{n}", 150, voter=n * "r") for n in range(1, 8)]
    assert sorted(flagged(honest_votes(POOL, 3000), *ring)) == [n * "r" for n in range(1, 8)]


def test_voters_outvoted_by_a_rigger_are_not_blamed():
    honest = honest_votes({"x": 1000, "y": 1000}, 400, voters=4)
    assert flagged(honest, record("x", "y", 3000, voter="rigger")) == ["rigger"]


def test_a_cleared_voter_is_not_flagged_again():
    rigged = record("m0", "m7", 40, voter="rigger")
    assert flagged(honest_votes(POOL, 4000), rigged, cleared=["rigger"]) == []


def test_a_lone_voter_is_never_flagged():
    assert flagged(record("x", "y", 500, voter="ann")) == []


def test_voters_who_agree_on_a_hopeless_model_are_not_flagged():
    assert flagged(*(record("x", "y", 100, voter=name) for name in "abcde")) == []


def test_a_heavy_voter_is_not_judged_by_a_handful_of_other_votes():
    passers_by = [record("x", "y", losses=1, voter=name) for name in "abc"]
    assert flagged(record("x", "y", 700, 300, voter="ann"), *passers_by) == []


def test_votes_without_voters_flag_nobody():
    assert flagged(settled_board()) == []


def test_at_most_one_honest_voter_in_a_hundred_is_flagged():
    assert len(flagged(honest_votes(POOL, 60_000, voters=1000))) <= 10


def test_few_real_voters_are_flagged():
    assert [flag.model for flag in find_riggers(real_votes())] == [
        "Weaver 12k",
        "Weaver 12k",
        "Luminous Extended",
    ]


@given(any_votes)
def test_any_votes_flag_only_known_voters_with_finite_evidence(votes):
    for flag in find_riggers(battles_of(votes)):
        assert flag.voter in {"x", "y", "z"}
        assert 100 < flag.e_value < float("inf")
        assert flag.battles == flag.wins + flag.ties + flag.losses > 0
