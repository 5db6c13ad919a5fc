"""Which of two models is better, in a way that may be asked after every vote."""

import math
from dataclasses import dataclass
from enum import StrEnum

from ratings.errors import refuse_unless
from ratings.evidence import Evidence, growth_until, weigh
from ratings.table import Table

DEFAULT_MARGIN = 20.0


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


def compare(
    table: Table,
    a: str,
    b: str,
    *,
    margin: float = DEFAULT_MARGIN,
    confidence: float = 0.95,
    voter_growth: float = math.inf,
    prompt_growth: float = math.inf,
) -> Comparison:
    """The true gap stays between the bounds with that confidence, however often one looks.

    The error allows for the sources' tastes and the prompts' effects together. Two models are
    equivalent when the whole interval lies within `margin` Elo, even if it also shows which is
    ahead. For `votes_left`, the voters and the prompts can grow by at most the factors given.
    """
    refuse_unless(
        {
            "a and b must be two different models": a != b,
            "margin must be a finite number, at least 0": 0 <= margin < math.inf,
            "confidence must be at least 0.5 and below 1": 0.5 <= confidence < 1,
            "voter_growth and prompt_growth must be at least 1": voter_growth >= 1 <= prompt_growth,
        }
    )
    if (difference := table.difference(a, b)) is None:
        return Comparison(None, None, None, Verdict.UNDECIDED, None)
    one_sided = (1 + confidence) / 2
    of_a, of_b = weigh(table, a, b, one_sided), weigh(table, b, a, one_sided)
    plain, tastes, effects = _variance_parts(table, a, b)

    def bounds(growth: float) -> tuple[float, float]:
        variance = (
            plain / growth
            + tastes / min(growth, voter_growth)
            + effects / min(growth, prompt_growth)
        )

        def upper(evidence: Evidence) -> float:
            # The evidence holds the larger of the two parts alone.
            return evidence.after((plain + max(tastes, effects)) / variance).upper_bound(one_sided)

        return -upper(of_b), upper(of_a)

    verdict = _verdict(*bounds(1), margin)
    votes_left: int | None = 0
    if verdict is Verdict.UNDECIDED:
        growth = growth_until(lambda by: _verdict(*bounds(by), margin) is not Verdict.UNDECIDED)
        played = min(table[a].num_battles, table[b].num_battles)
        votes_left = None if growth is None else math.ceil((growth - 1) * played)
    return Comparison(difference[0], *bounds(1), verdict, votes_left)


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
