"""New trainings. What needs the base's files or the votes' text is checked by a worker."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id
from pydantic import ValidationError

from arena.accounts.access import require_operator
from arena.accounts.models import User
from arena.core.audit import record_action
from arena.core.errors import Conflict, InvalidInput
from arena.submissions.deployments import hosting
from arena.submissions.intake.draft import nested_faults
from arena.submissions.lifecycle.roster import roster_lock
from arena.submissions.lookup import submitted
from arena.submissions.models import RUNNING, Submission, SubmissionType
from arena.training.models import OPEN, Kind, Training
from arena.training.states import request_preparation
from arena.training.votes import pairs_for
from inference.artifacts.folder import is_folder
from inference.training.job import Options

NOT_IN_A_CLUSTER = (
    "An arena that deploys to KServe has no machine of its own to train on; train elsewhere on"
    " what `ringside export --layout preference` writes, and submit the result."
)


def start_training(
    kind: str,
    base_model: str,
    *,
    filters: Mapping[str, str] | None = None,
    options: Mapping[str, Any] | None = None,
    actor: User | None,
) -> Training:
    """The training comes back queued."""
    require_operator(actor)
    if hosting.in_cluster():
        raise Conflict(NOT_IN_A_CLUSTER)
    filters = {name: value for name, value in (filters or {}).items() if value}
    options = {name: value for name, value in (options or {}).items() if value is not None}
    base = submitted().filter(submission_id=base_model).first()
    faults = {
        "base_model": _base_fault(Kind(kind), base_model, base),
        "filters": _faults_of(lambda: pairs_for(filters)),
        "options": _faults_of(lambda: Options.model_validate(options)),
    }
    if any(faults.values()):
        raise InvalidInput({name: fault for name, fault in faults.items() if fault})
    with roster_lock():
        for other in Training.objects.filter(state__in=OPEN, kind=kind, base_model=base_model):
            if (other.filters, other.options) == (filters, options):
                raise Conflict(
                    f"Training {other.pk} is doing just this; wait for it, or cancel it."
                )
        training = Training.objects.create(
            kind=kind,
            base_model=base_model,
            base=base,
            filters=filters,
            options=options,
            created_by=actor,
        )
        record_action(actor, "start training", target=training, detail=f"{kind} on {base_model}")
        request_preparation()
    return training


def dpo_bases() -> list[Submission]:
    running = submitted().filter(status__in=RUNNING, submission_type=SubmissionType.BASIC)
    rows = running.select_related("artifact").order_by("pk")
    return [row for row in rows if not _base_fault(Kind.DPO, row.submission_id, row)]


def _faults_of(check: Callable[[], object]) -> object:
    try:
        check()
    except InvalidInput as refusal:
        return refusal.faults
    except ValidationError as error:
        return nested_faults(error)
    return None


def _base_fault(kind: Kind, name: str, base: Submission | None) -> str | None:
    if base is None:
        if kind == Kind.DPO:
            return f"There is no submission {name}; give the id of a running model."
        return _repo_fault(name)
    if base.artifact is None or base.submission_type == SubmissionType.GGUF:
        return f"{base} has no safetensors weights here; choose a model that has."
    if base.artifact.base_id:
        return f"{base} is an adapter; choose the model that it is based on."
    if kind == Kind.REWARD:
        return _repo_fault(base.model_repo)
    if base.submission_type != SubmissionType.BASIC:
        return f"{base} is a helper; choose a chat model."
    if base.formatter:
        return f"{base} has a formatter; choose a submission that uses its model's chat template."
    return None if base.is_running else f"{base} is {base.status}; choose a running model."


def _repo_fault(repo: str) -> str | None:
    path = os.path.realpath(os.path.expanduser(repo)) if is_folder(repo) else ""  # noqa: PTH111
    if path.startswith(f"{hosting.trained_folder()}/"):
        return "This model has seen the votes that would test it; choose its own base instead."
    try:
        if not is_folder(repo):
            validate_repo_id(repo)
    except HFValidationError:
        return "Give a hub repo as org/name, a folder on the server, or a submission's id."
    return None
