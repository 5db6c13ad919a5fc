"""A run's beginning and end."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from arena.accounts.access import require_operator
from arena.accounts.models import User
from arena.core.audit import record_action
from arena.core.errors import Conflict, InvalidInput, NotFound
from arena.evaluations.measures import MEASURES
from arena.evaluations.models import OPEN, Item, Kind, PromptSet, Run, State
from arena.evaluations.running.locking import evaluations_lock
from arena.evaluations.running.plans import Plan, current_plans
from arena.evaluations.running.samples import draw_items
from arena.submissions.models import Submission

REPEAT_AFTER = timedelta(hours=1)


def all_runs() -> QuerySet[Run]:
    """The evaluations. Runs of other kinds are private to the app that made them."""
    return runs_of_any_kind().filter(kind__in=Kind.values)


def runs_of_any_kind() -> QuerySet[Run]:
    return Run.objects.select_related(
        "submission",
        "prompt_set",
        "judge__submission",
        "baseline",
        "baseline_outputs",
        "safety_model",
    )


def find_run(run_id: int) -> Run:
    if run := all_runs().filter(pk=run_id).first():
        return run
    raise NotFound("There is no such evaluation.")


def start_run(
    kind: str,
    submission: Submission | None = None,
    *,
    prompt_set: PromptSet | None = None,
    sample_size: int | None = None,
    actor: User | None,
) -> Run:
    """A run on other prompts than the settings name is kept, but sets no submission's score."""
    require_operator(actor)
    plan = current_plans()[kind]
    if faults := _request_faults(plan, submission, prompt_set, sample_size):
        raise InvalidInput(faults)
    plan = replace(
        plan, prompt_set=prompt_set or plan.prompt_set, sample_size=sample_size or plan.sample_size
    )
    if obstacle := plan.obstacle(submission):
        raise Conflict(obstacle)
    if submission and not submission.is_running:
        raise Conflict(f"{submission} is {submission.status}; only a deployed model can be run.")
    if not (items := draw_items(plan)):
        raise Conflict(
            "No counted vote with a winner still has its text."
            if kind == Kind.AGREEMENT
            else f"The baseline's outputs answer no prompt of {plan.prompt_set}."
        )
    with evaluations_lock():
        if Run.objects.filter(submission=submission, signature=plan.signature, state__in=OPEN):
            raise Conflict("This evaluation is already under way.")
        run = create_run(plan, submission, items, automatic=False)
        record_action(actor, "start evaluation", target=run, detail=f"{kind} {submission or ''}")
    return run


def create_run(
    plan: Plan, submission: Submission | None, items: list[Item], *, automatic: bool
) -> Run:
    """The caller holds the evaluations lock."""
    run = Run.objects.create(
        kind=plan.kind,
        submission=submission,
        prompt_set=plan.prompt_set,
        judge=plan.judge,
        baseline=plan.baseline,
        baseline_outputs=plan.baseline_outputs,
        safety_model=plan.safety_model,
        signature=plan.signature,
        automatic=automatic,
        total=len(items),
    )
    for item in items:
        item.run = run
    Item.objects.bulk_create(items, batch_size=500)
    return run


def cancel_run(run: Run, *, actor: User | None) -> Run:
    """What it has saved stays, and a later run reuses it. It is not started again unasked."""
    require_operator(actor)
    with evaluations_lock():
        if not end_runs(Run.objects.filter(pk=run.pk), State.CANCELLED, "An operator stopped it."):
            raise Conflict("This evaluation has already ended.")
        record_action(actor, "cancel evaluation", target=run)
    return find_run(run.pk)


def end_runs(
    runs: QuerySet[Run], state: State, detail: str, *, repeat_after: timedelta | None = None
) -> int:
    now = timezone.now()
    repeat_at = None if repeat_after is None else now + repeat_after
    return runs.filter(state__in=OPEN).update(
        state=state, detail=detail, finished_at=now, repeat_at=repeat_at
    )


def finish_run(run: Run) -> None:
    """For a run whose items are all done. One that mostly failed gives no score."""
    items = list(run.items.select_related("prompt"))
    measure = MEASURES[run.kind]
    failed = sum(item.result is None for item in items)
    run.result = measure.summarise(run, items) | {"n_failed": failed}
    revisions = measure.revisions(run, items)
    row = Run.objects.filter(pk=run.pk)
    with evaluations_lock():
        if not row.filter(state__in=OPEN).update(result=run.result):
            return
        if failed > measure.tolerated_failures * len(items):
            detail = f"{failed} of its {len(items)} measurements failed."
            end_runs(row, State.FAILED, detail, repeat_after=REPEAT_AFTER)
            return
        repeat_after = REPEAT_AFTER if run.result.get("under_load") else None
        end_runs(row, State.DONE, "", repeat_after=repeat_after)
        for each, fields in revisions.items():
            Run.objects.filter(pk=each.pk).update(result=(each.result or {}) | fields)
        if (plan := current_plans().get(run.kind)) and run.signature == plan.signature:
            _publish(run)


def follow_new_plans(plans: Mapping[str, Plan]) -> None:
    """Drops work that is no longer wanted, and brings back scores that count again.

    The caller holds the evaluations lock.
    """
    signatures = [plan.signature for plan in plans.values()]
    outdated = Run.objects.filter(automatic=True).exclude(signature__in=signatures)
    end_runs(outdated, State.CANCELLED, "The settings changed.", repeat_after=timedelta())
    for run in Run.objects.filter(state=State.DONE, signature__in=signatures).order_by("pk"):
        _publish(run)


def _publish(run: Run) -> None:
    runs = Run.objects.filter(kind=run.kind, submission=run.submission_id)
    shown = runs.exclude(published_at=None)
    if (run.result or {}).get("under_load") and shown.exists():
        return
    # A character run without a judge has no score to put in the place of one.
    if run.judge_id is None and shown.exclude(judge=None).exists():
        return
    shown.update(published_at=None)
    runs.filter(pk=run.pk).update(published_at=timezone.now())
    if run.submission_id and (columns := MEASURES[run.kind].columns(run.result or {})):
        Submission.objects.filter(pk=run.submission_id).update(**columns)


def _request_faults(
    plan: Plan, submission: Submission | None, prompt_set: PromptSet | None, sample_size: int | None
) -> dict[str, str]:
    faults = {}
    if plan.kind == Kind.AGREEMENT:
        if submission:
            faults["submission"] = "This run measures the judge, so it takes no submission."
    elif submission is None or submission.is_helper:
        faults["submission"] = "Choose a submission that battles."
    if prompt_set and plan.prompt_set is None:
        faults["prompt_set"] = "This kind of run takes no prompt set."
    elif prompt_set and plan.kind == Kind.CHARACTER and not prompt_set.has_personas:
        faults["prompt_set"] = "Every prompt of this set needs a persona."
    if sample_size and plan.kind == Kind.PROFILE:
        faults["sample_size"] = "This kind of run takes no sample size."
    return faults
