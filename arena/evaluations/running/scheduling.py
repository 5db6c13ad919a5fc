"""Which runs should exist, and which goes next."""

from collections import Counter
from collections.abc import Mapping
from datetime import timedelta

from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils import timezone

from arena.core.database import write_transaction
from arena.core.policy import current_policy
from arena.evaluations.models import OPEN, Kind, Reply, Run, State
from arena.evaluations.running.judge_costs import provider_of
from arena.evaluations.running.locking import evaluations_lock
from arena.evaluations.running.plans import SUBMISSION_KINDS, Plan, current_plans
from arena.evaluations.running.runs import create_run, end_runs, runs_of_any_kind
from arena.evaluations.running.samples import draw_items
from arena.submissions.availability import healthy_submissions
from arena.submissions.models import ACTIVE, HELPER_TYPES, RUNNING, Submission

# A judge that never gives a verdict may charge for each try.
MAX_AUTOMATIC_FAILURES = 3


def plan_runs() -> None:
    """Queues what deployed submissions lack. While nothing is lacking, it only reads."""
    abandoned = Run.objects.filter(state__in=OPEN, submission__isnull=False).exclude(
        submission__status__in=ACTIVE
    )
    if abandoned.exists():
        with write_transaction():
            end_runs(abandoned, State.CANCELLED, "The model was stopped.", repeat_after=timedelta())
    if not settings.RINGSIDE_AUTO_EVALUATE:
        return
    plans = current_plans()
    chat_models = Submission.objects.filter(status__in=RUNNING).exclude(
        submission_type__in=HELPER_TYPES
    )
    for submission, plan in _lacking(chat_models, plans):
        items = draw_items(plan)
        with evaluations_lock():
            # Another scheduler, or new settings, may have come between.
            still_lacking = _lacking(chat_models.filter(pk=submission.pk), current_plans())
            if items and (submission, plan) in still_lacking:
                create_run(plan, submission, items, automatic=True)


def _lacking(
    submissions: QuerySet[Submission], plans: Mapping[str, Plan]
) -> list[tuple[Submission, Plan]]:
    wanted = {plans[kind].signature: plans[kind] for kind in SUBMISSION_KINDS}
    runs = Run.objects.filter(submission__in=submissions, signature__in=wanted)
    standing = runs.filter(Q(repeat_at=None) | Q(repeat_at__gt=timezone.now()))
    failures = Counter(runs.filter(state=State.FAILED).values_list("submission", "signature"))
    covered = set(standing.values_list("submission", "signature"))
    covered |= {key for key, count in failures.items() if count >= MAX_AUTOMATIC_FAILURES}
    return [
        (submission, plan)
        for submission in submissions.order_by("activated_at", "pk")
        for signature, plan in wanted.items()
        if (submission.pk, signature) not in covered and not plan.obstacle(submission)
    ]


def due_runs() -> list[Run]:
    """First those that keep a model out of battles, then those asked for, then the rest.

    Those that someone asked for take turns, so that a large study holds up no other.
    """
    resting = Q(retry_at__gt=timezone.now())
    runs = list(runs_of_any_kind().filter(state__in=OPEN).exclude(resting))
    is_gated = bool(runs and current_policy().min_family_friendly_score)

    def urgency(run: Run) -> tuple[bool, bool, float]:
        place = run.pk if run.automatic else run.progress_at.timestamp()
        return not (is_gated and _admits(run)), run.automatic, place

    return sorted(runs, key=urgency)


def opens_the_gate(run: Run) -> bool:
    return _admits(run) and bool(current_policy().min_family_friendly_score)


def _admits(run: Run) -> bool:
    unscored = run.submission is not None and run.submission.family_friendly_score is None
    return run.kind == Kind.SAFETY and unscored


def missing_model(run: Run) -> str:
    """A sentence about the model that a run has to wait for, or nothing."""
    needed = {
        "model": run.submission,
        "judge": run.judge.submission if run.judge else None,
        "safety classifier": run.safety_model,
        "baseline": run.baseline,
    }
    keys = [submission.pk for submission in needed.values() if submission]
    healthy = set(healthy_submissions().filter(pk__in=keys).values_list("pk", flat=True))
    for role, submission in needed.items():
        if submission is None or submission.pk in healthy:
            continue
        if role != "baseline" or not _baseline_has_answered(run):
            state = "not answering" if submission.is_running else submission.status
            if submission.is_running and submission.provider and submission.provider.is_over_budget:
                state = "over its provider's budget for this month"
            return f"Waiting for the {role}, {submission}, which is {state}."
    if (provider := provider_of(run.judge)) and provider.is_over_budget:
        return (
            f"Waiting for the judge, whose provider {provider} is over its budget for this month."
        )
    return ""


def _baseline_has_answered(run: Run) -> bool:
    """Then it may be retired, and its stored replies go on serving."""
    left = run.items.filter(done=False)
    stored = Reply.objects.filter(submission=run.baseline, prompt__in=left.values("prompt"))
    return stored.count() == sum(map(len, left.values_list("prompt__turns", flat=True)))
