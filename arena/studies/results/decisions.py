"""Who is better in a study, and what it still needs."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from arena.core.errors import InvalidInput
from arena.studies.grid import Grid, matchup_of
from arena.studies.models import Study
from arena.studies.results.tally import Ballot, Tally, votes_of_judge, votes_of_people
from ratings.compare import DEFAULT_MARGIN, Comparison, Sample, Verdict, compare_in_study
from ratings.formats.labels import fold


@dataclass(frozen=True)
class Decision:
    a: str
    b: str
    comparison: Comparison
    margin: float
    voters_needed: int = 0
    prompts_needed: int = 0

    @property
    def is_made(self) -> bool:
        return self.comparison.verdict is not Verdict.UNDECIDED


class Results:
    """A study at one moment. The judge decides only in a study that has no voters."""

    def __init__(self, study: Study, *, category: str = "") -> None:
        self.study, self._rows = study, np.ones(study.prompt_set.size, bool)
        if category:
            categories = study.prompt_set.prompts.values_list("category", flat=True)
            self._rows = np.array([fold(each) == fold(category) for each in categories])
            if not self._rows.any():
                raise InvalidInput({"category": "No prompt of this study has that category."})
        self.grid = Grid.of(study).only(self._rows)
        self.people = self._tally(votes_of_people(study))

    @cached_property
    def judge(self) -> Tally:
        return self._tally(votes_of_judge(self.study))

    @property
    def is_judge_only(self) -> bool:
        return not (self.people.cast or self.num_voters) and bool(self.judge.cast)

    @property
    def deciding(self) -> Tally:
        return self.judge if self.is_judge_only else self.people

    @cached_property
    def ranking(self) -> list[str]:
        table = self.deciding.table
        rated = sorted(table.rows, key=lambda row: (row.group, -row.elo_rating))
        return [*(row.model for row in rated), *(n for n in self.people.names if n not in table)]

    @cached_property
    def num_voters(self) -> int:
        return self.study.invitations.filter(withdrawn_at=None).count()

    def decide(self, a: str, b: str, *, margin: float = DEFAULT_MARGIN) -> Decision:
        tally = self.deciding
        unknown = {side: name for side, name in (("a", a), ("b", b)) if name not in tally.names}
        if unknown:
            known = ", ".join(tally.names)
            raise InvalidInput(dict.fromkeys(unknown, f"This study's models are {known}."))
        if a == b:
            raise InvalidInput({"b": "Choose two different models."})
        # The model with fewer votes holds the decision up.
        place = min(map(tally.names.index, (a, b)), key=lambda each: len(tally.ballots_of(each)))
        ballots = tally.ballots_of(place)
        cast = sum(place in (each.a, each.b) for each in tally.cast)
        seen, prompts = len({each.row for each in ballots}), self.grid.count_prompts(place)
        sample = Sample.smaller(tally.samples.get(a), tally.samples.get(b))
        if not self.is_judge_only:
            sample = replace(sample, voter_growth=max(self.num_voters / sample.voters, 1))
        sample = replace(sample, prompt_growth=max(prompts / (seen or 1), 1))
        found, need = compare_in_study(tally.table, a, b, sample, margin=margin)
        if not found.votes_left:
            return Decision(a, b, found, margin)

        growth = 1 + found.votes_left / len(ballots)
        votes = growth * (cast or len(ballots))
        found = replace(found, votes_left=math.ceil(votes - (cast or len(ballots))))
        pairs = self._pairs_to_ask(place)
        most_per_pair = 1 if self.is_judge_only else self.study.votes_per_pair or math.inf
        needed = prompts * (votes / (pairs * most_per_pair) if pairs else growth)
        if need == "prompts":
            needed = max(needed, seen * growth)
        more_prompts = max(math.ceil(needed - prompts), 0)
        if self.is_judge_only or not pairs:
            return Decision(a, b, found, margin, prompts_needed=more_prompts)
        voters = votes / (pairs * (1 + more_prompts / prompts))
        if need == "voters":
            voters = max(voters, sample.voters * growth)
        more_voters = max(math.ceil(voters - self.num_voters), 0)
        return Decision(a, b, found, margin, more_voters, more_prompts)

    def _tally(self, ballots: list[Ballot]) -> Tally:
        return Tally(self.study, self.grid, [each for each in ballots if self._rows[each.row]])

    def _pairs_to_ask(self, place: int) -> int:
        others = (other for other in range(len(self.grid.cells)) if other != place)
        return sum(int(self.grid.to_ask(*matchup_of(place, other)).sum()) for other in others)
