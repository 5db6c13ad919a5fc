"""The figures and examples of a study's report."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

from arena.studies.models import Answer, Task, Winner
from arena.studies.results import checks
from arena.studies.results.decisions import Decision, Results
from arena.studies.results.progress import progress_of
from arena.studies.results.tally import Ballot
from ratings import Row

LOSSES_SHOWN = 3
MODELS_WITH_LOSSES = 12
CATEGORIES_SHOWN = 20
COMMENTS_SHOWN = 200


class Standing(NamedTuple):
    name: str
    people: Row | None
    judge: Row | None
    failed: int
    missing: int
    reasons: list[tuple[str, int]]


class Check(NamedTuple):
    label: str
    people: checks.Share | None
    judge: checks.Share
    warns: bool = False


class Comment(NamedTuple):
    task: Task
    preferred: str
    a: str
    b: str


@dataclass(frozen=True)
class Loss:
    """A prompt on which a model did badly, beside the rival that beat it most often there."""

    answer: Answer
    rival: Answer
    record: checks.Share
    comments: list[Comment]

    @property
    def turns(self) -> list[str]:
        return self.answer.prompt.turns[: max(len(self.answer.texts), len(self.rival.texts), 1)]


class Report:
    def __init__(self, results: Results) -> None:
        self.results, self.study, self.names = results, results.study, results.people.names
        self.progress = progress_of(results)

    @cached_property
    def decisions(self) -> list[Decision]:
        """The leader against the runner-up comes first, then against each other model."""
        leader, *others = self.results.ranking
        return [self.results.decide(leader, other) for other in others]

    @property
    def open_decision(self) -> Decision | None:
        return next((each for each in self.decisions if not each.is_made), None)

    @cached_property
    def standings(self) -> list[Standing]:
        results, reasons = self.results, self._reasons()
        failed = {each.model: each.count for each in self.progress.failures}
        people = {} if results.is_judge_only else {r.model: r for r in results.people.table.rows}
        judge = {row.model: row for row in results.judge.table.rows} if results.judge.cast else {}
        return [
            Standing(
                name,
                people.get(name),
                judge.get(name),
                failed.get(name, 0),
                self.study.prompt_set.size - results.grid.count_prompts(self.names.index(name)),
                reasons[name].most_common(),
            )
            for name in results.ranking
        ]

    @cached_property
    def trust_checks(self) -> list[Check]:
        people, judge = self.results.people.cast, self.results.judge.cast
        lengths = checks.lengths_of(self.study)
        return [
            Check(
                "Agrees with a voter",
                checks.agreement_of_voters(people),
                checks.agreement_of_judge(judge, people),
            ),
            Check(
                "The first side wins",
                checks.first_side_wins(people),
                checks.first_side_wins(judge),
                warns=True,
            ),
            Check(
                "The longer reply wins",
                checks.longer_wins(people, lengths),
                checks.longer_wins(judge, lengths),
                warns=True,
            ),
            Check("The same verdict in both orders", None, checks.agreement_of_orders(judge)),
        ]

    @cached_property
    def categories(self) -> list[tuple[str, list[Row | None]]]:
        """Each of the largest categories is rated alone. Its rows follow the ranking."""
        of_row = list(self.study.prompt_set.prompts.values_list("category", flat=True))
        ballots: dict[str, list[Ballot]] = defaultdict(list)
        for each in self.results.deciding.ballots if any(of_row) else ():
            ballots[of_row[each.row] or "No category"].append(each)
        largest = sorted(ballots, key=lambda name: (-len(ballots[name]), name))[:CATEGORIES_SHOWN]
        rate = self.results.deciding.rate
        tables = {name: {row.model: row for row in rate(ballots[name]).rows} for name in largest}
        return [
            (name, [table.get(model) for model in self.results.ranking])
            for name, table in tables.items()
        ]

    @cached_property
    def comments(self) -> list[Comment]:
        tasks = self.study.tasks.exclude(comment="").select_related("voter").order_by("-voted_at")
        return [self._comment(task) for task in tasks]

    @property
    def latest_comments(self) -> list[Comment]:
        return self.comments[:COMMENTS_SHOWN]

    @cached_property
    def losses(self) -> list[tuple[str, list[Loss]]]:
        shown = LOSSES_SHOWN if len(self.names) <= MODELS_WITH_LOSSES else 1
        worst = {name: self._worst(self.names.index(name))[:shown] for name in self.results.ranking}
        rows = {row for found in worst.values() for row, _, _ in found}
        stored = Answer.objects.filter(candidate__study=self.study, row__in=rows)
        answers = {
            (each.candidate.place, each.row): each
            for each in stored.select_related("prompt", "candidate")
        }
        losses = {
            name: [
                Loss(
                    answers[self.names.index(name), row],
                    answers[rival, row],
                    checks.Share(fmean(scores), len(scores)),
                    [c for c in self.comments if c.task.row == row and name in (c.a, c.b)],
                )
                for row, rival, scores in found
            ]
            for name, found in worst.items()
        }
        return [(name, found) for name, found in losses.items() if found]

    def _worst(self, place: int) -> list[tuple[int, int, Sequence[float]]]:
        """Rows that it lost on balance, the most clearly lost first."""
        scores: dict[int, list[float]] = defaultdict(list)
        beaten_by: dict[int, Counter[int]] = defaultdict(Counter)
        for each in self.results.deciding.ballots_of(place):
            score, rival = (each.score, each.b) if each.a == place else (1 - each.score, each.a)
            scores[each.row].append(score)
            beaten_by[each.row][rival] += score < 0.5
        lost = [row for row in scores if fmean(scores[row]) < 0.5]
        commented = {each.task.row for each in self.comments}
        lost.sort(key=lambda r: ((sum(scores[r]) + 1) / (len(scores[r]) + 2), r not in commented))
        return [(row, beaten_by[row].most_common(1)[0][0], scores[row]) for row in lost]

    def _comment(self, task: Task) -> Comment:
        a, b = self.names[task.a], self.names[task.b]
        return Comment(task, {"a": a, "b": b}.get(task.winner, ""), a, b)

    def _reasons(self) -> dict[str, Counter[str]]:
        reasons: dict[str, Counter[str]] = defaultdict(Counter)
        decided = self.study.tasks.filter(winner__in=(Winner.A, Winner.B))
        for a, b, winner, ticked in decided.values_list("a", "b", "winner", "reasons"):
            reasons[self.names[a if winner == Winner.A else b]].update(ticked)
        return reasons
