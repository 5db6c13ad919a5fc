"""Studies of two models, whose prompts and voters each lean one way."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ratings.arrays import Floats, Integers
from ratings.battles import Battles
from ratings.compare import Comparison, Verdict, compare
from ratings.fitting.bradley_terry import ELO_PER_LOGIT
from ratings.rating import rate

TIE_WIDTH = 0.4  # In log-odds. It makes about a sixth of the votes ties.
# No bound is as close as 2.7 errors, so a poll nearer to even than this needs no fit.
FIT_BEYOND_ERRORS = 2.0


@dataclass(frozen=True)
class Panel:
    """`gap` is a's true lead. `effects` and `tastes` are standard deviations. All are in Elo."""

    prompts: int
    voters: int
    effects: float
    tastes: float
    gap: float = 0.0
    most_votes: int = 2000

    def votes(self, seed: int) -> Battles:
        """In rounds over the prompts, as a study spreads them. Nobody gets a prompt twice."""
        rng = np.random.default_rng(seed)
        place = np.arange(min(self.prompts * self.voters, self.most_votes))
        prompt = place % self.prompts
        order = rng.random((self.prompts, self.voters)).argsort(axis=1)
        voter = order[prompt, place // self.prompts]
        lead = self.gap + rng.normal(0, self.effects, self.prompts)[prompt]
        lead = (lead + rng.normal(0, self.tastes, self.voters)[voter]) / ELO_PER_LOGIT
        draw = rng.random(len(place))
        score = np.mean([draw < expit(lead + side) for side in (-TIE_WIDTH, TIE_WIDTH)], axis=0)
        a = np.zeros(len(place), dtype=int)
        return Battles(
            ("a", "b"), a, a + 1, score, voter=voter, voters=range(self.voters), prompt=prompt
        )

    def poll(self, votes: Battles, seen: int) -> Comparison:
        """As a study asks: with these voters and prompts, or else with more."""
        table = rate(votes.select(slice(seen)))
        spare = max(self.prompts / seen, 1)
        found = compare(table, "a", "b", voter_growth=1, prompt_growth=spare)
        return found if found.votes_left is not None else compare(table, "a", "b")


def votes_until_winner(votes: Battles) -> int | None:
    """Asks after every vote. None if no winner is ever named."""
    assert votes.voter is not None
    assert votes.prompt is not None
    seen = np.arange(1, len(votes) + 1)
    kinds = seen - 1, votes.voter, votes.prompt
    scatter = np.max([_scatter(votes.score, labels) for labels in kinds], axis=0)
    lead = votes.score.cumsum() - seen / 2
    for count in seen[lead**2 > FIT_BEYOND_ERRORS**2 * scatter].tolist():
        if compare(rate(votes.select(slice(count))), "a", "b").verdict in (Verdict.A, Verdict.B):
            return count
    return None


def false_winners(panel: Panel, seeds: int) -> float:
    """The share of studies that ever name a winner. Give it a panel with no gap."""
    return sum(votes_until_winner(panel.votes(seed)) is not None for seed in range(seeds)) / seeds


def estimate_over_truth(panel: Panel, seeds: int, *, asked_after: int) -> float:
    """The median of `votes_left` over the votes that it then took. An endless study counts as 0."""
    ratios = []
    for seed in range(seeds):
        votes = panel.votes(seed)
        needed = votes_until_winner(votes) or math.inf
        if needed > asked_after:
            estimate = panel.poll(votes, asked_after).votes_left
            ratios.append(math.inf if estimate is None else estimate / (needed - asked_after))
    return float(np.median(ratios))


def _scatter(score: Floats, labels: Integers) -> Floats:
    """After each vote, the sum over clusters of their summed residuals, squared."""
    totals, counts = np.zeros(len(score)), np.zeros(len(score))
    order = labels.argsort(kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        totals[rows], counts[rows] = score[rows].cumsum(), np.arange(1, len(rows) + 1)
    before, mean = totals - score, score.cumsum() / np.arange(1, len(score) + 1)
    return (
        (totals**2 - before**2).cumsum()
        - 2 * mean * (totals * counts - before * (counts - 1)).cumsum()
        + mean**2 * (2 * counts - 1).cumsum()
    )
