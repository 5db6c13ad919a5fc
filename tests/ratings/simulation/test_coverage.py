import pytest

from ratings.simulation.coverage import coverage


@pytest.mark.parametrize(
    "arena",
    [
        {"models": 20, "battles_each": 30},
        {"models": 4, "battles_each": 30, "tie_rate": 0.15},
        {"models": 20, "battles_each": 30, "tie_rate": 0.4},
        {"models": 20, "battles_each": 1000, "tie_rate": 0.15},
        {"models": 20, "battles_each": 30, "heavy_voters": 5},
        {"models": 20, "battles_each": 1000, "tie_rate": 0.15, "heavy_voters": 5},
        {"models": 20, "battles_each": 500, "tie_rate": 0.15, "heavy_voters": 3, "taste": 80},
    ],
    ids=str,
)
def test_intervals_cover_the_truth(arena):
    assert 0.93 <= coverage(runs=3000 // arena["models"], **arena) <= 0.98
