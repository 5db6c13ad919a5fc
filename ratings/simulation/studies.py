"""Studies of two models, whose prompts and voters each lean one way."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from ratings.arrays import Floats, Integers
from ratings.battles import Battles
from ratings.compare import (
    WIDEST_EFFECT,
    WIDEST_TASTE,
    Comparison,
    Sample,
    Verdict,
    compare,
    compare_in_study,
    samples_of,
)
from ratings.evidence import Evidence
from ratings.fitting.bradley_terry import ELO_PER_LOGIT
from ratings.rating import rate
from ratings.table import Table

TIE_WIDTH = 0.4  # In log-odds. It makes about a sixth of the votes ties.
SLACK = 0.97
FEWEST_VOTES = 20  # Even a clean sweep of fewer names no winner.
LOPSIDED = 0.18  # From here on, a score test may decide.


@dataclass(frozen=True)
class Panel:
    """`gap` is a's true lead. `effects` and `tastes` are standard deviations. All are in Elo."""

    prompts: int
    voters: int
    effects: float
    tastes: float
    gap: float = 0.0
    most_votes: int = 1000
    one_after_another: bool = False

    def votes(self, seed: int) -> Battles:
        """In rounds over the prompts, as a study spreads them. Nobody gets a prompt twice."""
        rng = np.random.default_rng(seed)
        place = np.arange(min(self.prompts * self.voters, self.most_votes))
        prompt = place % self.prompts
        order = rng.random((self.prompts, self.voters)).argsort(axis=1)
        voter = order[prompt, place // self.prompts]
        if self.one_after_another:
            turns = np.lexsort((rng.random(len(place)), voter))
            prompt, voter = prompt[turns], voter[turns]
        lead = self.gap + rng.normal(0, self.effects, self.prompts)[prompt]
        lead = (lead + rng.normal(0, self.tastes, self.voters)[voter]) / ELO_PER_LOGIT
        draw = rng.random(len(place))
        score = np.mean([draw < expit(lead + side) for side in (-TIE_WIDTH, TIE_WIDTH)], axis=0)
        a = np.zeros(len(place), dtype=int)
        return Battles(
            ("a", "b"), a, a + 1, score, voter=voter, voters=range(self.voters), prompt=prompt
        )

    def poll(self, votes: Battles, seen: int) -> Comparison:
        """As a study asks."""
        table, sample = _fit(votes, seen)
        spare = max(self.prompts / seen, 1)
        sample = replace(sample, voter_growth=self.voters / sample.voters, prompt_growth=spare)
        return compare_in_study(table, "a", "b", sample)[0]


def votes_until_winner(votes: Battles) -> int | None:
    """Asks after every vote. None if no winner is ever named."""
    for count in polls_worth_a_fit(votes):
        table, sample = _fit(votes, count)
        if compare(table, "a", "b", sample=sample).verdict in (Verdict.A, Verdict.B):
            return count
    return None


def polls_worth_a_fit(votes: Battles) -> list[int]:
    """The others could not name a winner even if few clusters did not widen the error."""
    assert votes.voter is not None
    assert votes.prompt is not None
    seen = np.arange(1, len(votes) + 1)
    plain, _ = _scatter(votes.score, seen)
    scatter, unseen = plain, np.zeros(len(seen))
    for labels, widest in ((votes.voter, WIDEST_TASTE), (votes.prompt, WIDEST_EFFECT)):
        clustered, clusters = _scatter(votes.score, labels)
        scatter = scatter + np.maximum(clustered - plain, 0)
        unseen += (widest / clusters) ** 2
    mean = (votes.score.cumsum() / seen).clip(LOPSIDED, 1 - LOPSIDED)
    gaps = ELO_PER_LOGIT * np.abs(logit(mean))
    errors = np.sqrt(scatter) * ELO_PER_LOGIT / (seen * mean * (1 - mean))
    rooms = np.sqrt(((gaps / SLACK) ** 2 - unseen).clip(0))
    return [
        count
        for count, room, error, share in zip(seen.tolist(), rooms, errors, mean, strict=True)
        if (share in (LOPSIDED, 1 - LOPSIDED) and count >= FEWEST_VOTES)
        or (error and room > 2 * error and room > Evidence(0, error).upper_bound(0.975))
    ]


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


def _fit(votes: Battles, seen: int) -> tuple[Table, Sample]:
    so_far = votes.select(slice(seen))
    return rate(so_far), samples_of(so_far)["a"]


def _scatter(score: Floats, labels: Integers) -> tuple[Floats, Floats]:
    """After each vote: the clusters' summed residuals, squared, and their effective number."""
    totals, counts = np.zeros(len(score)), np.zeros(len(score))
    order = labels.argsort(kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        totals[rows], counts[rows] = score[rows].cumsum(), np.arange(1, len(rows) + 1)
    seen, squares = np.arange(1, len(score) + 1), (2 * counts - 1).cumsum()
    before, mean = totals - score, score.cumsum() / seen
    scatter = (
        (totals**2 - before**2).cumsum()
        - 2 * mean * (totals * counts - before * (counts - 1)).cumsum()
        + mean**2 * squares
    )
    return scatter.clip(0), seen**2 / squares
