"""The likelihood of the votes among today's models."""

from dataclasses import replace

import numpy as np

from ratings.arrays import Floats
from ratings.battles import Battles
from ratings.fitting.bradley_terry import guard_scatter, laplacian, virtual_ties, win_chances
from ratings.fitting.intervals import clustered_scatters
from ratings.fitting.style import hold_at_zero, sum_over_votes
from ratings.fitting.tally import Tally, count_outcomes, soften


class Present:
    """`past_records` is (models, 3). `dropped` are the places of the style features left out."""

    def __init__(
        self,
        battles: Battles,
        models: tuple[str, ...],
        past_records: Floats,
        dropped: tuple[int, ...],
    ) -> None:
        known = {model: place for place, model in enumerate(models)}
        places = np.array([known.get(model, -1) for model in battles.models], dtype=np.int32)
        a, b = places[battles.a], places[battles.b]
        among = (a >= 0) & (b >= 0)
        self.battles = replace(battles.select(among), models=models, a=a[among], b=b[among])
        self.outcomes = count_outcomes(self.battles)
        tally, past_battles = soften(self.outcomes, self.battles), past_records.sum(axis=1)
        self.num_battles = self.outcomes.num_battles + past_battles
        self._weighted_battles = tally.num_battles + past_battles
        # Models that met past ones are joined through them.
        joined = Tally(tally.wins, tally.ties + np.outer(past_battles > 0, past_battles > 0))
        self.is_connected = bool(self.num_battles.all() and not joined.groups.any())
        self._virtual = virtual_ties(tally, joined.circles)
        self._dropped = [len(models) + feature for feature in dropped]

    def derivatives(self, estimates: Floats) -> tuple[Floats, Floats]:
        """The gradient and the information."""
        size = len(self.num_battles)
        gradient, information = sum_over_votes(self.battles, estimates, scatter=False)
        chances = win_chances(estimates[:size])
        gradient[:size] += (self._virtual * (0.5 - chances)).sum(axis=1)
        information[:size, :size] += laplacian(self._virtual * chances * (1 - chances))
        hold_at_zero(gradient, information, self._dropped)
        return gradient, information

    def scatters(self, estimates: Floats, information: Floats) -> Floats:
        """Plain, by voter and by prompt, each with the guard against thin evidence."""
        size = len(self.num_battles)
        plain = sum_over_votes(self.battles, estimates, scatter=True)[1]
        clustered = clustered_scatters(self.battles, estimates, plain)
        scatters = np.array([plain, *(plain if each is None else each for each in clustered)])
        weights = np.negative(information[:size, :size])
        np.fill_diagonal(weights, 0)
        chances = win_chances(estimates[:size])
        guard = guard_scatter(self._weighted_battles, weights, chances, self._virtual)
        scatters[:, :size, :size] += guard
        return scatters
