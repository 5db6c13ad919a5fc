"""Which of two models is better, in a way that may be asked after every vote."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Literal

import numpy as np

from ratings.arrays import Integers
from ratings.battles import Battles
from ratings.errors import refuse_unless
from ratings.evidence import Evidence, evidence_of, growth_until
from ratings.table import Table

DEFAULT_MARGIN = 20.0
# One voter's votes cannot show their taste, nor one prompt's its effect. So a gap of this many
# Elo, divided by their number, may be no more than that.
WIDEST_TASTE = 280.0
WIDEST_EFFECT = 450.0
# A study needs more voters or prompts if those at hand would take this many times the votes.
PATIENCE = 3

Need = Literal["votes", "voters", "prompts"]


class Verdict(StrEnum):
    A = "a"
    B = "b"
    EQUIVALENT = "equivalent"
    UNDECIDED = "undecided"


@dataclass(frozen=True)
class Comparison:
    """`gap` is a's rating less b's. It and its bounds are None until battles connect the two.

    `votes_left` estimates how many more votes the less-played model needs if the gap holds.
    It is 0 once there is a verdict, and None if there is no telling.
    """

    gap: float | None
    lower: float | None
    upper: float | None
    verdict: Verdict
    votes_left: int | None


@dataclass(frozen=True)
class Sample:
    """How many voters and prompts the votes rest on, and by what factor each can still grow.

    The counts are effective ones: two voters, of whom one cast nearly every vote, count as one.
    """

    voters: float = math.inf
    prompts: float = math.inf
    voter_growth: float = math.inf
    prompt_growth: float = math.inf

    @classmethod
    def smaller(cls, *samples: "Sample | None") -> "Sample":
        known = [cls(), *filter(None, samples)]
        return cls(min(each.voters for each in known), min(each.prompts for each in known))


def samples_of(battles: Battles) -> dict[str, Sample]:
    """For each model. A vote with no voter or prompt has one of its own."""
    voters, prompts = (_effective(battles, labels) for labels in (battles.voter, battles.prompt))
    return dict(zip(battles.models, map(Sample, voters, prompts), strict=True))


def compare(
    table: Table,
    a: str,
    b: str,
    *,
    margin: float = DEFAULT_MARGIN,
    confidence: float = 0.95,
    sample: Sample | None = None,
) -> Comparison:
    """The true gap stays between the bounds with that confidence, however often one looks.

    The error allows for the sources' tastes and the prompts' effects together, and with `sample`
    also for those that too few voters or prompts cannot show. Two models are equivalent when the
    whole interval lies within `margin` Elo, even if it also shows which is ahead.
    """
    refuse_unless(
        {
            "a and b must be two different models": a != b,
            "margin must be a finite number, at least 0": 0 <= margin < math.inf,
            "confidence must be at least 0.5 and below 1": 0.5 <= confidence < 1,
        }
    )
    if (difference := table.difference(a, b)) is None:
        return Comparison(None, None, None, Verdict.UNDECIDED, None)
    one_sided, size = (1 + confidence) / 2, sample or Sample()
    unclustered = replace(table, clustered_covariance=None, prompt_covariance=None)
    of_a, of_b = evidence_of(unclustered, a, b), evidence_of(unclustered, b, a)
    plain, tastes, effects = _variance_parts(table, a, b)
    # Few clusters show some excess by chance, and that part shrinks with any vote.
    lasting_tastes = max(tastes - plain * math.sqrt(2 / size.voters), 0)
    lasting_effects = max(effects - plain * math.sqrt(2 / size.prompts), 0)
    passing = tastes + effects - lasting_tastes - lasting_effects

    def bounds(growth: float) -> tuple[float, float]:
        voters, prompts = min(growth, size.voter_growth), min(growth, size.prompt_growth)
        seen = lasting_tastes / voters + lasting_effects / prompts + passing / growth
        unseen = math.hypot(
            WIDEST_TASTE / (size.voters * voters), WIDEST_EFFECT / (size.prompts * prompts)
        )

        def upper(evidence: Evidence) -> float:
            # Residuals move a score test's gap less than the fit's, by the ratio of the variances.
            leverage = min(evidence.error**2 / plain, 1)
            variance = evidence.error**2 / growth + leverage**2 * seen
            width = Evidence(0, math.sqrt(variance)).upper_bound(one_sided)
            # Where there is no gap to explain, a few voters can still show equivalence.
            return evidence.gap + math.hypot(width, min(unseen, abs(evidence.gap)))

        return -min(map(upper, of_b)), min(map(upper, of_a))

    verdict = _verdict(*bounds(1), margin)
    votes_left: int | None = 0
    if verdict is Verdict.UNDECIDED:
        growth = growth_until(lambda by: _verdict(*bounds(by), margin) is not Verdict.UNDECIDED)
        played = min(table[a].num_battles, table[b].num_battles)
        votes_left = None if growth is None else math.ceil((growth - 1) * played)
    return Comparison(difference[0], *bounds(1), verdict, votes_left)


def compare_in_study(
    table: Table, a: str, b: str, sample: Sample, *, margin: float = DEFAULT_MARGIN
) -> tuple[Comparison, Need]:
    """`votes_left` is with the voters and prompts at hand if they can do, or else with more."""
    options: dict[Need, Sample] = {
        "votes": sample,
        "voters": replace(sample, voter_growth=math.inf),
        "prompts": replace(sample, voter_growth=math.inf, prompt_growth=math.inf),
    }
    found = {need: compare(table, a, b, margin=margin, sample=s) for need, s in options.items()}
    fewest = found["prompts"].votes_left or 0
    for need, comparison in found.items():
        if comparison.votes_left is not None and comparison.votes_left <= PATIENCE * fewest:
            return comparison, need
    return found["prompts"], "prompts"


def _effective(battles: Battles, labels: Integers | None) -> list[float]:
    """(Σn)² / Σn² over each model's clusters."""
    size = len(battles.models)
    if labels is None or not len(battles):
        return [math.inf] * size
    models, labels = np.concatenate([battles.a, battles.b]), np.tile(labels, 2).astype(np.int64)
    votes = np.ones(len(models)) if battles.count is None else np.tile(battles.count, 2)
    named = labels >= 0
    cells, places = np.unique(labels[named] * size + models[named], return_inverse=True)
    squares = np.bincount(cells % size, np.bincount(places, votes[named]) ** 2, size)
    squares = squares + np.bincount(models[~named], votes[~named], size)
    return (np.bincount(models, votes, size) ** 2 / squares.clip(1)).clip(1).tolist()


def _variance_parts(table: Table, a: str, b: str) -> tuple[float, float, float]:
    """The gap's plain variance, and what clustering by voter and by prompt each add to it.

    Their sum is the two-way clustered variance (Cameron, Gelbach and Miller, 2011).
    """
    i, j = table.places[a], table.places[b]
    plain, by_voter, by_prompt = (
        0.0 if c is None else float(c[i, i] + c[j, j] - 2 * c[i, j])
        for c in (table.covariance, table.clustered_covariance, table.prompt_covariance)
    )
    return plain, max(by_voter - plain, 0), max(by_prompt - plain, 0)


def _verdict(lower: float, upper: float, margin: float) -> Verdict:
    if -margin <= lower and upper <= margin:
        return Verdict.EQUIVALENT
    if lower > 0:
        return Verdict.A
    return Verdict.B if upper < 0 else Verdict.UNDECIDED
