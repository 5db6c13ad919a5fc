"""How far a study has come."""

import math
from collections import Counter
from dataclasses import dataclass

from django.db.models import Count, Min

from arena.evaluations.models import Item, Run
from arena.studies.making.preparing import REPLIES, STOPPED, runs_of
from arena.studies.models import Answer, State, Study
from arena.studies.results.decisions import Results


@dataclass(frozen=True)
class Failures:
    model: str
    count: int
    example: str


@dataclass(frozen=True)
class Progress:
    """`pairs` need a vote. `votes_wanted` is None unless the study sets `votes_per_pair`.

    A study that `is_final` expects no more of the votes that decide it.
    """

    votes: int
    votes_wanted: int | None
    voters: int
    pairs: int
    pairs_voted: int
    pairs_identical: int
    pairs_judged: int
    replies_done: int
    replies_total: int
    failures: list[Failures]
    runs: list[Run]
    is_final: bool

    @property
    def replies_failed(self) -> int:
        return sum(each.count for each in self.failures)

    @property
    def is_stopped(self) -> bool:
        return any(run.state in STOPPED for run in self.runs)

    @property
    def is_working(self) -> bool:
        return any(run.is_open for run in self.runs)


def progress_of(results: Results) -> Progress:
    study, cast, pairs = results.study, results.people.cast, results.grid.count_to_ask()
    runs, wanted = runs_of(study), study.votes_per_pair and study.votes_per_pair * pairs
    return Progress(
        votes=len(cast),
        votes_wanted=wanted,
        voters=len({each.voter for each in cast}),
        pairs=pairs,
        pairs_voted=len({each.pair for each in cast}),
        pairs_identical=results.grid.count_identical(),
        pairs_judged=len(results.judge.cast),
        replies_done=sum(run.completed for run in runs if run.kind == REPLIES),
        replies_total=sum(run.total for run in runs if run.kind == REPLIES),
        failures=_failures_so_far(runs) if study.state == State.PREPARING else _failures(study),
        runs=runs,
        is_final=_is_final(results, runs, is_full=not pairs or len(cast) >= (wanted or math.inf)),
    )


def _is_final(results: Results, runs: list[Run], *, is_full: bool) -> bool:
    state = results.study.state
    if state == State.PREPARING:
        return any(run.state in STOPPED for run in runs)
    if results.study.judge_id and not (results.people.cast or results.num_voters):
        return not any(run.is_open for run in runs)
    return state == State.CLOSED or is_full


def _failures(study: Study) -> list[Failures]:
    failed = Answer.objects.filter(candidate__study=study).exclude(error="")
    rows = failed.values_list("candidate__name").annotate(Count("pk"), Min("error"))
    return [Failures(*row) for row in rows.order_by("candidate__name")]


def _failures_so_far(runs: list[Run]) -> list[Failures]:
    items = Item.objects.filter(run__in=runs, done=True).exclude(error="")
    rows = list(items.values_list("run__submission__submission_id", "error"))
    examples, counts = dict(rows), Counter(model for model, _ in rows)
    return [Failures(model, count, examples[model]) for model, count in counts.items()]
