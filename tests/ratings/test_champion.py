import numpy as np

from ratings import rate
from ratings.champion import choose_champion
from ratings.retirement import Contender, Policy
from tests.ratings.votes import battles_of, honest_votes, record, settled_board


def running(*models, **fields):
    return [Contender(model, **{"battles": 100, "voters": 10, **fields}) for model in models]


def champion(votes, contenders, current=None, **settings):
    return choose_champion(rate(battles_of(votes)), contenders, current, Policy(), **settings).model


def test_the_first_champion_has_the_best_conservative_elo():
    votes = settled_board() + record("lucky", "gold", 3, 1)
    assert champion(votes, running("bronze", "lucky", "gold")) == "gold"


def test_the_oldest_is_champion_until_one_is_rated():
    assert champion(settled_board(), running("old", "young")) == "old"


def test_an_empty_arena_has_no_champion():
    assert champion(settled_board(), [], "gold") is None


def test_a_champion_that_has_left_is_replaced():
    assert champion(settled_board(), running("bronze", "silver"), "gold") == "silver"


def test_a_lead_that_could_be_chance_changes_nothing():
    assert champion(record("x", "y", 58, 42), running("x", "y"), "y") == "y"


def test_the_best_proven_challenger_takes_over():
    assert champion(settled_board(), running("bronze", "silver", "gold"), "bronze") == "gold"


def test_a_challenger_needs_enough_sources():
    assert champion(record("x", "y", 90, 10), running("x", "y", voters=4), "y") == "y"


def test_a_challenger_that_is_down_waits():
    contenders = running("x", healthy=False) + running("y")
    assert champion(record("x", "y", 90, 10), contenders, "y") == "y"


def test_many_tags_ask_for_more_proof():
    votes, contenders = record("x", "y", 124, 76), running("x", "y")
    assert [champion(votes, contenders, "y", tags=tags) for tags in (1, 20)] == ["x", "y"]


def test_a_champion_that_few_have_judged_is_not_passed():
    assert champion(record("x", "y", 90, 10), running("x") + running("y", voters=2), "y") == "y"


def test_two_equal_models_swap_in_at_most_one_arena_of_twenty():
    def swaps(seed):
        battles = battles_of(honest_votes({"x": 1000, "y": 1000}, 3000, seed=seed))
        looks = np.geomspace(30, 3000, 20)
        tables = (rate(battles.select(np.arange(3000) < votes)) for votes in looks)
        choices = (choose_champion(table, running("x", "y"), "x", Policy()) for table in tables)
        return any(choice.model != "x" for choice in choices)

    assert sum(map(swaps, range(100))) <= 5
