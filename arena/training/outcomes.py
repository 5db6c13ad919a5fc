"""What becomes of a trained model: a submission, best-of-N on it, or nothing."""

import re
from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from arena.accounts.access import is_operator, require_operator
from arena.accounts.models import User
from arena.core.audit import record_action
from arena.core.errors import Conflict, InvalidInput, Refusal
from arena.submissions.intake.adapters import submit_adapter
from arena.submissions.intake.creation import create_submission, resubmit
from arena.submissions.lifecycle.roster import roster_lock
from arena.submissions.lookup import submitted
from arena.submissions.models import ACTIVE, RUNNING, Status, Submission, SubmissionType
from arena.training.folders import model_folder
from arena.training.models import Kind, Training
from inference.artifacts.disk import remove_folder
from inference.artifacts.folder import is_folder

# How long an operator has to insist on a model that was not deployed.
KEPT_FOR = timedelta(days=7)
BEST_OF = 4
_SAMPLED = (SubmissionType.BASIC, SubmissionType.GGUF, SubmissionType.ENDPOINT)
_NAME_LENGTH = 150


def settle(training: Training) -> None:
    """Of a training that is just done. The caller holds the roster lock."""
    if training.kind == Kind.REWARD and not training.beats_baseline:
        training.reason = (
            f"Its accuracy of {training.accuracy:.0%} ± {training.accuracy_error:.0%} on"
            f" {training.num_held_out:,} held-out votes is not proven better than both a coin and"
            f" “the longer reply wins” ({training.length_baseline:.0%}), so nothing was deployed;"
            " collect more votes or try a larger base."
        )
    else:
        try:
            _submit(training, training.created_by if is_operator(training.created_by) else None)
        except Refusal as refusal:
            training.reason = f"The model was trained, but could not be submitted: {refusal}"
    training.save(update_fields=["reason"])


@roster_lock()
def deploy_anyway(training: Training, *, actor: User | None) -> Training:
    """Submits a trained model that has no submission. Asking again changes nothing."""
    require_operator(actor)
    training.refresh_from_db()
    if training.submission_id is None:
        if not (training.has_model and model_folder(training).is_dir()):
            raise Conflict(f"Training {training.pk} has no model to deploy.")
        record_action(actor, "deploy training anyway", target=training, detail=training.reason)
        _submit(training, actor)
    return training


def _submit(training: Training, actor: User | None) -> None:
    folder = model_folder(training)
    if training.kind == Kind.DPO:
        assert training.base, "A constraint says so."
        name = f"{_plain_name(training.base)}, DPO {training.pk}"
        submission = submit_adapter(folder, base=training.base, actor=actor, model_name=name)
    else:
        fields = {"model_repo": str(folder), "model_name": f"Reward model {training.pk}"}
        submission = create_submission({"submission_type": "reward", **fields}, actor=actor)
    training.submission, training.reason = submission, ""
    training.save(update_fields=["submission", "reason"])


def _plain_name(submission: Submission) -> str:
    """Not its id, whose version would pass for that of the new model."""
    name = submission.model_name or submission.model_repo.rstrip("/").rpartition("/")[2]
    return re.sub(r", best of \d+$", "", name)[:_NAME_LENGTH]


def best_of_candidates() -> QuerySet[Submission]:
    return submitted().filter(status__in=RUNNING, submission_type__in=_SAMPLED).order_by("pk")


@roster_lock()
def submit_best_of(
    training: Training, submission_id: str, *, best_of: int = BEST_OF, actor: User | None
) -> Submission:
    """The next version of a model, in which the trained reward model picks among its replies.

    If that version is pending or running already, it comes back instead.
    """
    require_operator(actor)
    helper = training.submission
    if training.kind != Kind.REWARD or helper is None or helper.status not in ACTIVE:
        raise Conflict(f"Training {training.pk} has no pending or running reward model.")
    plain = best_of_candidates().filter(submission_id=submission_id).first()
    if plain is None:
        raise InvalidInput({"submission_id": "Name a running basic, gguf or endpoint submission."})
    if plain.generation_params["temperature"] == 0:
        fault = f"At a temperature of 0, {plain} writes one reply only; choose another model."
        raise InvalidInput({"submission_id": fault})
    twins = plain.next_versions.filter(reward_model=helper, status__in=ACTIVE)
    if twin := twins.filter(generation_params__best_of=best_of).first():
        return twin
    changes = {
        "reward_model": helper.submission_id,
        "generation_params": {"best_of": best_of},
        "model_name": f"{_plain_name(plain)}, best of {best_of}",
        "reason": f"Best of {best_of}, picked by the reward model of {training}.",
    }
    if plain.is_hosted and not is_folder(plain.model_repo):
        changes["revision"] = plain.pinned_revision  # Its repo may have moved on.
    return resubmit(plain, changes, actor=actor)


def discard_unused_models() -> None:
    """A model's folder stays while a submission of it could be deployed or resubmitted."""
    for training in Training.objects.filter(has_model=True):
        if _is_unused(training):
            with roster_lock():
                training.refresh_from_db()
                if _is_unused(training):
                    remove_folder(model_folder(training))
                    Training.objects.filter(pk=training.pk).update(has_model=False)


def _is_unused(training: Training) -> bool:
    assert training.finished_at, "Only a done training has a model."
    if training.submission_id is None and training.finished_at > timezone.now() - KEPT_FOR:
        return False
    paths = [str(model_folder(training))]
    if training.submission:  # The home may have had another path at the time.
        paths.append(training.submission.model_repo)
    users = Submission.objects.filter(model_repo__in=paths)
    return not users.exclude(status=Status.TORNDOWN).exists()
