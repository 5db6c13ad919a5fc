"""Small real evaluations that finish in minutes on a CPU."""

from arena.accounts.models import User
from arena.evaluations.configuration import update_setup
from arena.evaluations.models import Judge
from arena.evaluations.running.locking import evaluations_lock
from arena.evaluations.running.plans import current_setup
from arena.submissions.intake.creation import create_submission
from arena.submissions.models import ACTIVE, RUNNING, Status, Submission, SubmissionType

_SAMPLE_SIZES = {"win_rate_sample_size": 12, "safety_sample_size": 8, "character_sample_size": 3}
# The second is larger and was not trained for the job, so it is only a fallback.
_CLASSIFIERS = {
    "unitary/toxic-bert": "Toxicity classifier",
    "facebook/bart-large-mnli": "Zero-shot safety classifier",
}


def set_up_demo_evaluations(operator: User, *, scorer: Submission, baseline: Submission) -> None:
    """Takes the next step, if one is due. It never undoes what the operator has chosen."""
    if not Judge.objects.exists():
        active = Submission.objects.filter(pk__in=[scorer.pk, baseline.pk], status__in=ACTIVE)
        if active.count() == 2:
            update_setup({"judge": scorer, "baseline": baseline, **_SAMPLE_SIZES}, actor=None)
    if repo := _classifier_to_submit(operator):
        fields = {"model_repo": repo, "model_name": _CLASSIFIERS[repo], "submission_type": "guard"}
        with evaluations_lock():
            update_setup({"safety_model": create_submission(fields, actor=operator)}, actor=None)


def _classifier_to_submit(operator: User) -> str | None:
    """None until the chat models run: battles come first."""
    statuses = set(operator.submissions.values_list("status", flat=True))
    if Status.PENDING in statuses or statuses.isdisjoint(RUNNING):
        return None
    guards = operator.submissions.filter(submission_type=SubmissionType.GUARD)
    tried = set(guards.values_list("model_repo", flat=True))
    chosen = current_setup().safety_model
    has_failed = chosen and chosen.model_repo in _CLASSIFIERS and chosen.status == Status.FAILED
    if has_failed or not (tried or chosen):
        return next((repo for repo in _CLASSIFIERS if repo not in tried), None)
    return None
