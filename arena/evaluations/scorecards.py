"""Each submission's scores, and why one is empty."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.conf import settings

from arena.core.policy import current_policy
from arena.evaluations.models import Kind, Run, State
from arena.evaluations.running.plans import (
    NO_JUDGE,
    SUBMISSION_KINDS,
    Plan,
    current_setup,
    plans_of,
)
from arena.evaluations.running.runs import all_runs
from arena.submissions.models import Submission

_NO_CHARACTER_JUDGE = "The judge is a reward model, which cannot be asked about a persona."


@dataclass(frozen=True)
class Score:
    kind: str
    run: Run | None
    is_outdated: bool
    unfinished: Run | None
    why_empty: str


@dataclass(frozen=True)
class Scorecard:
    submission: Submission
    scores: dict[str, Score]
    held_below: float | None


def scorecards(submissions: Sequence[Submission]) -> list[Scorecard]:
    setup, minimum = current_setup(), current_policy().min_family_friendly_score
    plans = plans_of(setup)
    runs = all_runs().filter(submission__in=submissions).order_by("pk")
    shown = {(run.submission_id, run.kind): run for run in runs.exclude(published_at=None)}
    current = runs.filter(signature__in=[plan.signature for plan in plans.values()])
    latest = {(run.submission_id, run.kind): run for run in current}

    def score(submission: Submission, plan: Plan) -> Score:
        run, newest = shown.get((submission.pk, plan.kind)), latest.get((submission.pk, plan.kind))
        unfinished = newest if newest and newest.state != State.DONE else None
        why_empty = plan.obstacle(submission) or _why_unmeasured(submission, unfinished)
        if plan.kind == Kind.CHARACTER and plan.judge is None:
            why_empty = _NO_CHARACTER_JUDGE if setup.judge else NO_JUDGE
        is_outdated = run is not None and run.signature != plan.signature
        return Score(plan.kind, run, is_outdated, unfinished, why_empty)

    def is_held(submission: Submission) -> bool:
        return submission.is_running and (submission.family_friendly_score or 0) < (minimum or 0)

    return [
        Scorecard(
            submission,
            {kind: score(submission, plans[kind]) for kind in SUBMISSION_KINDS},
            minimum if is_held(submission) else None,
        )
        for submission in submissions
    ]


def _why_unmeasured(submission: Submission, run: Run | None) -> str:
    if run:
        return run.detail or ("Being measured." if run.state == State.RUNNING else "Queued.")
    if not submission.is_running:
        return "It is measured while it is deployed."
    return "Queued." if settings.RINGSIDE_AUTO_EVALUATE else "An operator has to start it."
