"""How often the 95% intervals hold the true rating."""

import numpy as np

from ratings.battles import Battles
from ratings.rating import rate
from ratings.simulation.crowd import honest_scores

LIGHT_VOTERS = 500


def coverage(
    *,
    models: int,
    battles_each: int,
    runs: int,
    spread: float = 100,
    tie_rate: float = 0.0,
    heavy_voters: int = 0,
    heavy_share: float = 0.5,
    taste: float = 50,
    seed: int = 0,
) -> float:
    """The share over all models and runs.

    The heavy voters together cast `heavy_share` of the votes, and each sees every model shifted
    by a taste of their own, drawn from N(0, `taste`).
    """
    rng, size = np.random.default_rng(seed), models * battles_each // 2
    names, voters = tuple(map(str, range(models))), range(heavy_voters + LIGHT_VOTERS)
    covered = []
    for _ in range(runs):
        truth = rng.normal(0, spread, models)
        seen = np.tile(truth, (len(voters), 1))
        seen[:heavy_voters] += rng.normal(0, taste, (heavy_voters, models))
        a = rng.integers(models, size=size)
        b = (a + rng.integers(1, models, size=size)) % models
        voter = rng.integers(heavy_voters, len(voters), size=size)
        if heavy_voters:
            heavy = round(heavy_share * size)
            voter[:heavy] = rng.integers(heavy_voters, size=heavy)
        score = honest_scores(seen[voter, a] - seen[voter, b], tie_rate, rng.random(size))
        battles = Battles(names, a, b, score, voter=voter if heavy_voters else None, voters=voters)
        rows = rate(battles, min_battles=0).rows
        true_ratings = truth - truth.mean() + 1000
        covered += [row.elo_lower <= true_ratings[int(row.model)] <= row.elo_upper for row in rows]
    return float(np.mean(covered))
