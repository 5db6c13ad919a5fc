"""A study's votes, as ratings."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import cycle, islice
from statistics import fmean
from typing import NamedTuple

import numpy as np

from arena.evaluations.models import Item
from arena.studies.grid import Grid, matchup_of
from arena.studies.models import Study, Winner
from ratings import Battles, Table, rate
from ratings.columns import SCORES


class Ballot(NamedTuple):
    """`a` and `b` are places. Only a person's ballot has a `voter`, and only a judge's `shares`."""

    row: int
    a: int
    b: int
    winner: str
    voter: int | None = None
    time: datetime | None = None
    shares: Sequence[float] = ()

    @property
    def score(self) -> float:
        return fmean(self.shares) if self.shares else SCORES[self.winner]

    @property
    def pair(self) -> tuple[int, int, int]:
        return self.row, *matchup_of(self.a, self.b)

    @property
    def lean(self) -> int:
        """1 for the model with the lower place, -1 for the other, 0 for neither."""
        lean = (self.score > 0.5) - (self.score < 0.5)
        return lean if self.a < self.b else -lean


def votes_of_people(study: Study) -> list[Ballot]:
    tasks = study.tasks.exclude(winner__in=["", Winner.SKIP])
    return [Ballot(*row) for row in tasks.values_list("row", "a", "b", "winner", "voter", "voted_at")]


def votes_of_judge(study: Study) -> list[Ballot]:
    items = Item.objects.filter(run=study.judge_run_id or 0, result__isnull=False)
    return [
        Ballot(result["row"], a, b, _winner(fmean(shares)), shares=shares)
        for result in items.values_list("result", flat=True)
        for a, b, shares in result["verdicts"]
        if shares
    ]


@dataclass(frozen=True)
class Tally:
    """The votes of the people, or of the judge. The two never mix."""

    study: Study
    grid: Grid
    cast: Sequence[Ballot]

    @cached_property
    def names(self) -> list[str]:
        return list(self.study.candidates.values_list("name", flat=True))

    @cached_property
    def ballots(self) -> list[Ballot]:
        return [*self.cast, *self._settled()]

    @cached_property
    def table(self) -> Table:
        return self.rate(self.ballots)

    def rate(self, ballots: Sequence[Ballot]) -> Table:
        voters = {key: n for n, key in enumerate({each.voter for each in ballots} - {None})}
        battles = Battles(
            tuple(self.names),
            a=np.array([each.a for each in ballots], dtype=int),
            b=np.array([each.b for each in ballots], dtype=int),
            score=np.array([each.score for each in ballots], dtype=float),
            voter=np.array([voters.get(each.voter, -1) for each in ballots]) if voters else None,
            voters=tuple(voters),
            prompt=np.array([each.row for each in ballots], dtype=int),
        )
        return rate(battles)

    def _settled(self) -> Iterator[Ballot]:
        """A pair that needs no vote counts as often as the others of its matchup got one.

        Counted all at once, the ties would prove two models equivalent before anyone had voted.
        """
        votes = Counter(matchup_of(each.a, each.b) for each in self.cast)
        for a, b in self.grid.matchups():
            if rows := np.flatnonzero(self.grid.settled(a, b)).tolist():
                to_ask = int(self.grid.to_ask(a, b).sum())
                count = round(len(rows) * votes[a, b] / to_ask) if to_ask else len(rows)
                random.Random(f"{a} {b}").shuffle(rows)
                for row in islice(cycle(rows), count):
                    yield Ballot(row, a, b, self.grid.outcome(a, b, row))


def _winner(score: float) -> str:
    return Winner.TIE if score == 0.5 else Winner.A if score > 0.5 else Winner.B
