import numpy as np
import pytest

from ratings import rate
from ratings.retirement import Policy
from ratings.simulation import replay
from ratings.simulation.replay import contenders
from tests.ratings.votes import battles_of, real_votes, record


@pytest.mark.parametrize("seed", [None, 0, 1, 2, 3, 4])
def test_real_votes_retire_none_of_the_final_best(seed):
    battles = real_votes()
    best = sorted(rate(battles).rows, key=lambda row: -row.elo_rating)[:3]
    if seed is not None:
        battles = battles.select(np.random.default_rng(seed).permutation(len(battles)))
    result = replay(battles, Policy())
    assert not {row.model for row in best} & {verdict.model for verdict in result.retired}
    assert result.votes_saved > len(battles) / 2


def test_contenders_count_battles_and_distinct_voters():
    battles = battles_of(record("x", "y", 2, 1, voter="ann"), record("z", "x", 4, voter="bob"))
    assert [(each.battles, each.voters) for each in contenders(battles, "xyz")] == [
        (7, 2),
        (3, 1),
        (4, 1),
    ]
