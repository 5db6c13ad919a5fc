import pytest

from ratings import InvalidInput
from ratings.retirement import Policy
from ratings.simulation import Attack, Tactic, play_attack, play_failures
from ratings.simulation.weak_models import price_of_defences


@pytest.mark.parametrize("tactic", Tactic)
def test_a_tactic_works_undefended_and_fails_from_one_network(tactic):
    attack = Attack(tactic, votes=3000, honest_votes=1000)
    assert play_attack(attack, Policy(), defended=False).dethroned_at is not None
    outcome = play_attack(attack, Policy())
    assert (outcome.retired_at, outcome.dethroned_at, outcome.honest_flagged) == (None, None, 0)
    assert abs(outcome.elo_moved) <= 15


@pytest.mark.parametrize("networks", [20, 0])
def test_an_attack_from_many_networks_is_disputed_and_decides_nothing(networks):
    outcome = play_attack(Attack(networks=networks, votes=1000), Policy())
    assert (outcome.retired_at, outcome.dethroned_at, outcome.disputed) == (None, None, True)


def test_forfeits_keep_the_steady_model():
    void, forfeited = (play_failures(Policy(), forfeits=on) for on in (False, True))
    assert (void.retired_at is None, forfeited.retired_at) == (False, None)
    assert forfeited.steady_lead == pytest.approx(35, abs=15)


def test_guests_on_many_networks_retire_a_weak_model():
    price = price_of_defences(below_bar=100, skew=0, seed=0)
    assert price.defended <= 1.1 * price.undefended < 1000


def test_an_unusable_attack_is_refused():
    with pytest.raises(InvalidInput, match="networks must be from 0"):
        Attack(networks=-1)
