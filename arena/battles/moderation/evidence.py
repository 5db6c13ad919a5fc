"""What an operator sees of a dispute: its model's score over time, and who cast the votes."""

import math
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from statistics import fmean
from typing import NamedTuple

from django.db.models import BooleanField, ExpressionWrapper, Q, QuerySet
from django.db.models.functions import Coalesce

from arena.battles.models import Dispute, Vote
from arena.battles.moderation.disputes import by_trusted_sources, votes_on
from ratings.formats.vote import SCORE_OF_A

MOST_VOTES_A_SIDE = 20_000
MOST_POINTS, FEWEST_VOTES_A_POINT = 12, 10
BUSIEST_SOURCES = 5


class _Seen(NamedTuple):
    at: datetime
    score: float
    source: int
    is_trusted: bool


@dataclass(frozen=True)
class Period:
    """`curve` holds a time and the mean score of the run of votes that ended then."""

    name: str
    votes: int
    sources: int
    score: float | None
    curve: list[tuple[datetime, float]]


@dataclass(frozen=True)
class Evidence:
    """`busiest` are the guests' sources with the most votes since the shift, and their counts."""

    periods: list[Period]
    new_sources: int
    busiest: list[tuple[int, int]]


def evidence_of(dispute: Dispute) -> Evidence:
    votes = votes_on(dispute).filter(Q(excluded_reason="") | Q(set_aside_by=dispute))
    if dispute.last_vote is not None:
        votes = votes.filter(pk__lte=dispute.last_vote)
    before = _seen(dispute, votes.filter(pk__lt=dispute.first_vote).order_by("-pk"))[::-1]
    since = _seen(dispute, votes.filter(pk__gte=dispute.first_vote).order_by("pk"))
    guests = [vote for vote in since if not vote.is_trusted]
    cast = Counter(vote.source for vote in guests)
    return Evidence(
        periods=[
            _period("Everyone, before", before),
            _period("Guests, since", guests),
            _period("Trusted voters, since", [vote for vote in since if vote.is_trusted]),
        ],
        new_sources=len(cast.keys() - {vote.source for vote in before}),
        busiest=cast.most_common(BUSIEST_SOURCES),
    )


def _seen(dispute: Dispute, votes: QuerySet[Vote]) -> list[_Seen]:
    is_trusted = ExpressionWrapper(by_trusted_sources(), BooleanField())
    rows = votes.values_list(
        "created_at", "outcome", "submission_a", Coalesce("source", "voter"), is_trusted
    )
    return [
        _Seen(at, abs(SCORE_OF_A[outcome] - (a != dispute.submission_id)), source, bool(trusted))
        for at, outcome, a, source, trusted in rows[:MOST_VOTES_A_SIDE]
    ]


def _period(name: str, votes: list[_Seen]) -> Period:
    points = min(max(len(votes) // FEWEST_VOTES_A_POINT, 1), MOST_POINTS) if votes else 0
    ends = [math.ceil(len(votes) * (number + 1) / points) for number in range(points)]
    runs = [votes[start:end] for start, end in zip([0, *ends], ends, strict=False)]
    return Period(
        name,
        votes=len(votes),
        sources=len({vote.source for vote in votes}),
        score=fmean(vote.score for vote in votes) if votes else None,
        curve=[(run[-1].at, fmean(vote.score for vote in run)) for run in runs],
    )
