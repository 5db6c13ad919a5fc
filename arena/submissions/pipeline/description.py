"""From a submission's repo to an unsaved artifact, with its base if it is an adapter."""

from arena.submissions.deployments import hosting
from arena.submissions.models import Artifact, Submission, SubmissionType
from arena.submissions.pipeline.stage import Attempt
from inference.artifacts.folder import is_folder
from inference.artifacts.inspection.adapters import inspect_adapter, read_adapter_config
from inference.artifacts.inspection.models import inspect_model
from inference.artifacts.model_info import Task
from inference.artifacts.resolve import resolve
from inference.artifacts.source import Source
from inference.errors import PermanentError

_TASKS: dict[str, Task | None] = {
    SubmissionType.BASIC: "generate",
    SubmissionType.GGUF: "generate",
    SubmissionType.REWARD: "classify",
    SubmissionType.MULTIHEAD_REWARD: "classify",
    SubmissionType.GUARD: None,
}


def describe(attempt: Attempt) -> Artifact:
    """Always with the submitter's own token: that is what earns a share in stored files."""
    submission = attempt.submission
    token = submission.hf_auth_token.reveal()
    source = resolve(
        submission.model_repo,
        revision=submission.revision,
        token=token,
        gguf_file=submission.gguf_file,
        allow_folder=submission.allow_private,
    )
    attempt.checkpoint()
    if source.is_adapter and submission.submission_type == SubmissionType.BASIC:
        return _adapter(submission, source, token)
    return _whole_model(submission, source, token)


def _whole_model(submission: Submission, source: Source, token: str) -> Artifact:
    info = inspect_model(source, task=_TASKS[submission.submission_type], token=token)
    return Artifact(
        key=_key(submission, source),
        source=source.model_dump(mode="json"),
        info=info.model_dump(mode="json"),
        quantization=submission.quantization,
    )


def _adapter(submission: Submission, source: Source, token: str) -> Artifact:
    config = read_adapter_config(source, token=token)
    try:
        base, files = _base(submission, config.base_model_name_or_path, config.revision, token)
    except PermanentError as refusal:
        raise PermanentError(f"The adapter's base cannot be used: {refusal}") from None
    return Artifact(
        key=source.artifact_key(f"on {base.key}"),
        base=base,
        source=source.model_dump(mode="json"),
        info=inspect_adapter(source, files, token=token).model_dump(mode="json"),
    )


def _base(
    submission: Submission, repo: str, revision: str | None, token: str
) -> tuple[Artifact, Source]:
    """The base, and where its headers can be read."""
    if revision and (is_folder(repo) or (is_folder(submission.model_repo) and not token)):
        # The store has the base that is meant. Its folder may hold a later checkpoint by now, and
        # an adapter that an operator trained has no token for a developer's gated repo.
        key = _key(submission, Source(repo=repo, revision=revision, files=()))
        known = Artifact.objects.filter(key=key, base=None).first()
        if known and hosting.store().has(key):
            copy = str(hosting.store().local_folder(key))
            return known, resolve(copy, allow_folder=submission.allow_private)
    source = resolve(repo, revision=revision, token=token, allow_folder=submission.allow_private)
    if is_folder(repo) and revision not in (None, "", "main", source.revision):
        raise PermanentError("Its folder has changed since the adapter was trained; train again.")
    return _whole_model(submission, source, token), source


def _key(submission: Submission, source: Source) -> str:
    # Two engines may give one name to different methods.
    method = submission.quantization and f"{submission.engine}:{submission.quantization}"
    return source.artifact_key(method)
