"""Simulated votes of an arena in which each newcomer replaces the oldest running model."""

import numpy as np

from ratings import Battles
from ratings.simulation.crowd import honest_scores


def current_models(models: int, running: int = 5) -> list[str]:
    return [f"{number:04}" for number in range(models - running, models)]


def succession(models: int, *, running: int = 5, votes_each: int = 200, seed: int = 0) -> Battles:
    """`votes_each` are cast between two arrivals, and the last of them among the current models."""
    rng, total = np.random.default_rng(seed), models * votes_each
    oldest = np.minimum(np.arange(total) // votes_each, models - running)
    first = rng.integers(running, size=total)
    a, b = oldest + first, oldest + (first + rng.integers(1, running, size=total)) % running
    truth = rng.normal(0, 60, models)
    style = rng.uniform(-0.5, 0.5, (total, 4))
    score = honest_scores(truth[a] - truth[b] + 100 * style[:, 0], 0.15, rng.random(total))
    voter = np.arange(total) // 10 + rng.integers(20, size=total)
    return Battles(
        models=tuple(current_models(models, models)),
        a=a,
        b=b,
        score=score,
        voter=voter,
        voters=range(int(voter.max()) + 1),
        style=style,
        # One vote in five is on one of forty suggested prompts.
        prompt=np.where(rng.random(total) < 0.2, rng.integers(40, size=total), -1),
    )
