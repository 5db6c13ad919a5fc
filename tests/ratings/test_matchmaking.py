import random
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ratings import InvalidInput, rate
from ratings.matchmaking import Matchmaker, PairWeights, pair_weights
from tests.ratings.votes import MODELS, any_votes, battles_of, honest_votes, record

POOL = {f"m{n}": 1000 + 10 * n for n in range(10)}


def matchmaker_for(*records, extra=(), **settings):
    table = rate(battles_of(*records))
    return Matchmaker(pair_weights(table, table.models), [*table.models, *extra], **settings)


def share(matchmaker, model):
    return 2 * matchmaker.probabilities[matchmaker.models.index(model)].sum()


@pytest.mark.parametrize(("cap", "expected"), [(0.5, 0.5), (1, 0.8 + 0.2 * 2 / 11), (0, 2 / 11)])
def test_a_newcomer_gets_traffic_at_once_up_to_the_cap(cap, expected):
    matchmaker = matchmaker_for(honest_votes(POOL, 3000), extra=["new"], max_share=cap)
    assert share(matchmaker, "new") == pytest.approx(expected)


def test_a_newcomer_keeps_its_traffic_after_a_few_battles():
    assert share(
        matchmaker_for(honest_votes(POOL, 3000), record("new", "m0", 4)), "new"
    ) == pytest.approx(0.5)


def test_a_model_that_always_loses_does_not_hog_the_arena():
    matchmaker = matchmaker_for(
        honest_votes(POOL, 3000), *(record(model, "bad", 60) for model in POOL)
    )
    assert share(matchmaker, "bad") < 0.3


def test_separate_groups_are_joined():
    matchmaker = matchmaker_for(
        honest_votes(POOL, 3000), honest_votes(dict.fromkeys("uvwxyz", 1000), 2000)
    )
    assert 2 * matchmaker.probabilities[:10, 10:].sum() > 0.85


def test_draws_follow_the_stated_probability_with_random_sides():
    matchmaker, rng = matchmaker_for(honest_votes(POOL, 3000), extra=["new"]), random.Random(0)
    draws = Counter(matchmaker.draw(rng) for _ in range(50_000))
    assert len(draws) == 11 * 10
    for pairing, count in draws.items():
        expected = 50_000 * pairing.probability / 2
        assert abs(count - expected) < 4.5 * expected**0.5


def test_stored_pair_weights_read_back():
    table = rate(battles_of(record("line\nbreak", "模型", 3, 1)))
    weights = pair_weights(table, table.models)
    stored = PairWeights.from_bytes(memoryview(weights.to_bytes()))
    assert stored.models == weights.models
    assert np.array_equal(stored.matrix, weights.matrix)


def test_two_models_battle_before_any_vote():
    pairing = Matchmaker(PairWeights.from_bytes(PairWeights.empty().to_bytes()), ["x", "y"]).draw(
        random.Random(0)
    )
    assert ({pairing.a, pairing.b}, pairing.probability) == ({"x", "y"}, 1)


def test_one_model_cannot_battle():
    with pytest.raises(InvalidInput, match="two available models"):
        Matchmaker(PairWeights.empty(), ["x", "x"])


@given(
    any_votes,
    st.sets(st.sampled_from(MODELS), min_size=2),
    st.floats(0, 1),
    st.floats(0, 1, exclude_max=True),
)
def test_any_arena_keeps_the_floor_the_cap_and_to_available_models(votes, available, cap, luck):
    matchmaker = Matchmaker(
        pair_weights(rate(battles_of(votes)), MODELS), sorted(available), max_share=cap
    )
    equal = 2 / len(available)
    assert matchmaker.probabilities.sum() == pytest.approx(1)
    for model in available:
        assert 0.2 * equal - 1e-9 <= share(matchmaker, model) <= max(cap, equal) + 1e-9
    pairing = matchmaker.draw(SimpleNamespace(random=lambda: luck))
    assert len({pairing.a, pairing.b} & available) == 2
