import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ratings import InvalidInput
from ratings.integrity import Dismissal, Review, Trust, cap_networks, find_riggers
from ratings.retirement import Policy
from ratings.simulation.replay import contenders
from tests.ratings.votes import battles_of, honest_votes, record

POOL = {"best": 1050, "b": 1000, "c": 1000, "d": 1000, "e": 990}
RIVALS = list(POOL)[1:]


def trust_of(battles):
    """A voter is a network, unless their name starts with "account"."""
    guests = [voter for voter in battles.voters if not voter.startswith("account")]
    return Trust.of(battles.voters, networks=guests)


def held_by(voter, *records):
    battles = battles_of(*records)
    capped = cap_networks(battles, trust_of(battles).networks)
    return capped.mass()[battles.voter == battles.voters.index(voter)].sum()


def crowd(size, a="x", b="y", each=1, name="voter"):
    return [row for n in range(size) for row in record(a, b, each, each, voter=f"{name}-{n}")]


def burying(votes, *, sources, name="attacker", model="best", rivals=RIVALS):
    return [
        {"model_a": model, "model_b": rivals[n % len(rivals)], "winner": 0.0}
        | {"voter": f"{name}-{n // len(rivals) % sources}"}
        for n in range(votes)
    ]


def test_a_network_holds_a_tenth_at_most():
    assert held_by("busy", crowd(45), record("x", "y", 500, 500, voter="busy")) == pytest.approx(10)


def test_a_network_unlike_the_rest_holds_a_fortieth():
    assert held_by("odd", crowd(195), record("x", "y", 999, voter="odd")) == pytest.approx(10)


def test_a_network_holds_no_less_than_the_median_source():
    assert held_by("odd", crowd(3, each=20), record("x", "y", 999, voter="odd")) == pytest.approx(
        40
    )


def test_an_account_is_not_capped():
    assert held_by("account", crowd(45), record("x", "y", 999, voter="account")) == 999


def test_a_small_share_of_the_arena_cannot_be_most_of_a_newcomers_votes():
    votes = crowd(100, each=50), crowd(9, "new", "x"), record("new", "x", 0, 200, voter="odd")
    assert held_by("odd", *votes) == pytest.approx(2)


def test_flags_for_the_wrong_number_of_voters_are_refused():
    with pytest.raises(InvalidInput, match="1 flags for 3 voters"):
        cap_networks(battles_of(crowd(3)), np.ones(1, dtype=bool))


@given(st.lists(st.tuples(st.integers(1, 5000), st.integers(0, 5000)), min_size=1, max_size=30))
def test_no_network_holds_more_than_a_tenth_or_the_median(records):
    battles = battles_of(*(record("x", "y", *each, voter=str(n)) for n, each in enumerate(records)))
    held = np.bincount(battles.voter, cap_networks(battles, trust_of(battles).networks).mass())
    cast = np.array([sum(each) for each in records])
    assert (held >= np.minimum(cast, np.median(cast)) - 1e-6).all()
    # An outlier's lower cap leaves the others a little more than a tenth of what remains.
    assert held.max() <= max(cast.sum() / 10, np.median(cast)) + 1e-6


def flagged(*records):
    battles = battles_of(*records)
    return {flag.voter for flag in find_riggers(battles, trust=trust_of(battles))}


def test_spite_is_flagged_as_favour_is():
    (flag,) = find_riggers(battles_of(honest_votes(POOL, 1000), burying(60, sources=1)))
    assert (flag.voter, flag.model, flag.losses) == ("attacker-0", "best", 60)


@pytest.mark.parametrize(("sources", "caught"), [(1, {"attacker-0"}), (500, set())])
def test_regulars_are_not_flagged_on_the_word_of_newer_guests(sources, caught):
    assert flagged(honest_votes(POOL, 250, voters=3), burying(2000, sources=sources)) == caught


def test_only_the_trusted_can_flag_the_oldest_guest():
    first, guests = burying(100, sources=1), honest_votes(POOL, 1000)
    accounts = [vote | {"voter": f"account-{vote['voter']}"} for vote in guests]
    assert (flagged(first, guests), flagged(first, accounts)) == (set(), {"attacker-0"})


def test_networks_that_came_first_and_then_turned_flag_no_honest_guest():
    asleep = [vote | {"voter": f"attacker-{n}"} for n, vote in enumerate(honest_votes(POOL, 20))]
    found = flagged(asleep, honest_votes(POOL, 600, voters=5), burying(4000, sources=20))
    assert not any(voter.startswith("voter") for voter in found)


def reviewed(*records, **settings):
    battles = battles_of(*records)
    review = Review(battles, trust_of(battles), Policy(), **settings)
    verdicts = review.retirements(contenders(battles, POOL))
    return {verdict.model for verdict in verdicts if verdict.action == "retire"}, review.disputes


HONEST = honest_votes(POOL, 1000)


def test_a_retirement_that_rests_on_a_shift_is_held():
    retired, disputes = reviewed(HONEST, burying(600, sources=150))
    assert (retired, list(disputes)) == (set(), ["best"])
    assert disputes["best"].row == pytest.approx(1000, abs=15)
    assert (disputes["best"].before, disputes["best"].after) == pytest.approx((0.58, 0), abs=0.05)


def test_trusted_sources_who_confirm_the_shift_lift_the_hold():
    confirming = burying(40, sources=5, name="account")
    assert reviewed(HONEST, burying(600, sources=150), confirming) == ({"best"}, {})


def test_trusted_sources_who_deny_the_shift_do_not():
    denying = [vote | {"voter": f"account-{n % 5}"} for n, vote in enumerate(HONEST[:100])]
    assert reviewed(HONEST, burying(600, sources=150), denying)[0] == set()


def test_a_dismissed_shift_holds_nothing_though_the_votes_go_on():
    dismissed = {"best": Dismissal(1000, 1600)}
    assert "best" in reviewed(HONEST, burying(900, sources=150), dismissed=dismissed)[0]


def test_lifting_its_rivals_retires_no_model():
    lifting = burying(3000, sources=750, model="b", rivals=["c", "d", "e"])
    retired, disputes = reviewed(HONEST, lifting)
    assert ("best" in retired, list(disputes)) == (False, ["b"])


def test_burying_a_weak_model_does_not_save_it():
    weak = honest_votes(POOL | {"e": 850}, 1500)
    burial = burying(600, sources=150, model="e", rivals=["best", "b", "c", "d"])
    assert "e" in reviewed(weak, burial)[0]


def test_one_guest_who_lifts_a_weak_newcomer_at_first_does_not_save_it():
    earlier = honest_votes({model: POOL[model] for model in ("best", "b", "c", "d")}, 1000)
    lifting = [v | {"winner": 1.0} for v in burying(90, sources=1, model="e", rivals=["b", "c"])]
    assert reviewed(earlier, lifting, honest_votes(POOL | {"e": 850}, 1000, seed=1)) == ({"e"}, {})


@pytest.mark.parametrize("current", ["best", None])
def test_a_shift_crowns_no_champion(current):
    lifting = [v | {"winner": 1.0} for v in burying(600, sources=150, model="e", rivals=["b", "c"])]
    battles = battles_of(HONEST, lifting)
    review = Review(battles, trust_of(battles), Policy())
    choice = review.champion(contenders(battles, POOL), current)
    assert (choice.model, choice.held, list(review.disputes)) == ("best", "e", ["e"])
