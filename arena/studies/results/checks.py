"""How far the votes can be trusted: agreement, and bias for a side or for length."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from arena.studies.models import Answer, Study
from arena.studies.results.tally import Ballot
from ratings.table import Z_95


@dataclass(frozen=True)
class Share:
    """`share` of `count` cases, or None with no case."""

    share: float | None
    count: int

    @classmethod
    def of(cls, cases: Iterable[float]) -> "Share":
        values = list(cases)
        return cls(fmean(values) if values else None, len(values))

    @property
    def is_lopsided(self) -> bool:
        return abs((self.share or 0) - 0.5) * math.sqrt(self.count) > Z_95 / 2


def agreement_of_voters(people: Sequence[Ballot]) -> Share:
    """How often two voters gave one pair the same verdict, over the pairs with two votes."""
    return Share.of(
        sum(math.comb(same, 2) for same in leans.values()) / math.comb(leans.total(), 2)
        for leans in _leans_by_pair(people).values()
        if leans.total() > 1
    )


def agreement_of_judge(judge: Sequence[Ballot], people: Sequence[Ballot]) -> Share:
    """How often a voter gave the judge's verdict, over the pairs that both saw."""
    leans = _leans_by_pair(people)
    return Share.of(
        leans[each.pair][each.lean] / leans[each.pair].total()
        for each in judge
        if each.pair in leans
    )


def agreement_of_orders(judge: Sequence[Ballot]) -> Share:
    return Share.of(len(set(each.shares)) == 1 for each in judge if len(each.shares) == 2)


def first_side_wins(ballots: Sequence[Ballot]) -> Share:
    """Among the verdicts with a winner. A judge gives one in each order."""
    scores = [each.score for each in ballots if not each.shares]
    for ahead, behind in (each.shares for each in ballots if len(each.shares) == 2):
        scores += ahead, 1 - behind
    return Share.of(score for score in scores if score != 0.5)


def lengths_of(study: Study) -> dict[tuple[int, int], int]:
    """Characters, by model and row."""
    answers = Answer.objects.filter(candidate__study=study)
    rows = answers.values_list("candidate__place", "row", "length")
    return {(place, row): length for place, row, length in rows}


def longer_wins(ballots: Sequence[Ballot], lengths: dict[tuple[int, int], int]) -> Share:
    """Each pair counts once, by its majority, as more votes on it say no more about length."""
    cases = []
    for (row, a, b), leans in _leans_by_pair(ballots).items():
        if agrees := (leans[1] - leans[-1]) * (lengths[a, row] - lengths[b, row]):
            cases.append(agrees > 0)
    return Share.of(cases)


def _leans_by_pair(ballots: Sequence[Ballot]) -> dict[tuple[int, int, int], Counter[int]]:
    leans: dict[tuple[int, int, int], Counter[int]] = defaultdict(Counter)
    for each in ballots:
        leans[each.pair][each.lean] += 1
    return leans
