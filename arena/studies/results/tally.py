"""A study's votes, as ratings."""

import math
import random
from collections import Counter, defaultdict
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
from ratings.compare import Sample, samples_of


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
    return [
        Ballot(*row) for row in tasks.values_list("row", "a", "b", "winner", "voter", "voted_at")
    ]


def votes_of_judge(study: Study) -> list[Ballot]:
    if study.judge_run_id is None:
        return []
    items = Item.objects.filter(run=study.judge_run_id, result__isnull=False)
    return [
        Ballot(result["row"], a, b, _winner(fmean(shares)), shares=shares)
        for result in filter(None, items.values_list("result", flat=True))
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

    @cached_property
    def samples(self) -> dict[str, Sample]:
        """Settled pairs add prompts, but no voters."""
        cast, every = (samples_of(self._battles(each)) for each in (self.cast, self.ballots))
        voted = {self.names[place] for each in self.cast for place in (each.a, each.b)}
        return {
            name: Sample(cast[name].voters if name in voted else math.inf, every[name].prompts)
            for name in self.names
        }

    def ballots_of(self, place: int) -> list[Ballot]:
        return self._by_model[place]

    def rate(self, ballots: Sequence[Ballot]) -> Table:
        return rate(self._battles(ballots))

    @cached_property
    def _by_model(self) -> dict[int, list[Ballot]]:
        ballots = defaultdict(list)
        for each in self.ballots:
            ballots[each.a].append(each)
            ballots[each.b].append(each)
        return ballots

    def _battles(self, ballots: Sequence[Ballot]) -> Battles:
        voters = {key: n for n, key in enumerate({each.voter for each in ballots} - {None})}
        return Battles(
            tuple(self.names),
            a=np.array([each.a for each in ballots], dtype=int),
            b=np.array([each.b for each in ballots], dtype=int),
            score=np.array([each.score for each in ballots], dtype=float),
            voter=np.array([voters.get(each.voter, -1) for each in ballots]) if voters else None,
            voters=tuple(voters),
            prompt=np.array([each.row for each in ballots], dtype=int),
        )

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
