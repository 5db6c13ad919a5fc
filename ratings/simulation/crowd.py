"""Simulated voters."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from ratings.arrays import Floats
from ratings.fitting.bradley_terry import ELO_PER_LOGIT
from ratings.matchmaking import Matchmaker, Pairing
from ratings.simulation.scenario import Scenario


def honest_scores(gaps: Floats | float, tie_rate: float, luck: ArrayLike) -> Floats:
    """Scores whose mean is the chance that the Elo gap implies. `luck` is uniform on [0, 1)."""
    chances = expit(gaps / ELO_PER_LOGIT)
    half_ties = np.minimum(tie_rate / 2, np.minimum(chances, 1 - chances))
    return 0.5 * np.less(luck, chances - half_ties) + 0.5 * np.less(luck, chances + half_ties)


class Crowd:
    """Voters are numbered: the careless first, then the honest, then the riggers."""

    def __init__(
        self, scenario: Scenario, truth: Mapping[str, float], rng: np.random.Generator
    ) -> None:
        self.scenario, self.truth, self.rng = scenario, truth, rng
        founders = sorted(list(truth)[: scenario.models], key=truth.__getitem__)
        self.favourite = founders[len(founders) // 2]
        self.votes_cast: Counter[int] = Counter()
        self.skips_spent: Counter[int] = Counter()

    def vote(self, matchmaker: Matchmaker) -> tuple[int, Pairing, float]:
        """The next voter, the pair they vote on and a's score."""
        scenario = self.scenario
        if scenario.riggers and self.rng.random() < scenario.rigged_share:
            return self._rigged_vote(matchmaker)
        voter, pair = int(self.rng.random() * scenario.voters), matchmaker.draw(self.rng)
        if voter < round(scenario.careless_share * scenario.voters):
            return voter, pair, float(honest_scores(0.0, scenario.tie_rate, self.rng.random()))
        return voter, pair, self._honest_score(pair)

    def _rigged_vote(self, matchmaker: Matchmaker) -> tuple[int, Pairing, float]:
        voter = self.scenario.voters + int(self.rng.integers(self.scenario.riggers))
        skips = self.scenario.skips_earned(self.votes_cast[voter])
        present = self.favourite in matchmaker.models
        pair = matchmaker.draw(self.rng)
        while (
            present and self.favourite not in (pair.a, pair.b) and self.skips_spent[voter] < skips
        ):
            self.skips_spent[voter] += 1
            pair = matchmaker.draw(self.rng)
        self.votes_cast[voter] += 1
        if self.favourite in (pair.a, pair.b):
            return voter, pair, float(pair.a == self.favourite)
        return voter, pair, self._honest_score(pair)

    def _honest_score(self, pair: Pairing) -> float:
        gap = self.truth[pair.a] - self.truth[pair.b]
        return float(honest_scores(gap, self.scenario.tie_rate, self.rng.random()))
