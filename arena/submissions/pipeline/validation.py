"""The validate stage: refuses, from headers alone, a model that could never run here."""

from arena.submissions.deployments import hosting
from arena.submissions.deployments.capacity import demand_of
from arena.submissions.models import Artifact, Submission
from arena.submissions.pipeline.description import describe
from arena.submissions.pipeline.stage import Attempt, Done
from inference.artifacts.disk import format_bytes
from inference.artifacts.inspection.adapters import AdapterInfo
from inference.artifacts.model_info import ModelInfo
from inference.chat.params import MAX_OUTPUT_TOKENS
from inference.errors import PermanentError


def validate(attempt: Attempt) -> Done:
    submission = attempt.submission
    if not submission.is_hosted:
        attempt.log(f"This {submission.submission_type} has no weights of its own to check.")
        return Done()
    artifact = submission.artifact or describe(attempt)
    info = artifact.model_info
    engine = hosting.engines().for_model(info, submission.quantization, name=submission.engine)
    if artifact.base:
        engine.check_adapter(info, artifact.adapter_info)
        _check_adapter_template(submission, artifact.adapter_info)
    demand = demand_of(artifact, submission.engine)
    if submission.is_helper:
        _check_labels(submission, info)
    else:
        _check_template(submission, info)
        _fit_context(attempt, engine.context_tokens(info))
    _adopt(attempt, artifact)
    memory = format_bytes(demand.gpu_bytes or demand.memory_bytes)
    if artifact.base:
        rank, base = artifact.adapter_info.rank, artifact.base.source["repo"]
        attempt.log(f"A LoRA adapter of rank {rank}, at {submission.pinned_revision}, on {base}.")
    revision = artifact.whole_model.source["revision"]
    attempt.log(f"{info.architecture}, {info.model_size} parameters, at {revision}.")
    attempt.log(f"It needs about {memory} of memory on the {engine.name} engine.")
    return Done()


def _adopt(attempt: Attempt, artifact: Artifact) -> None:
    with attempt.locked():
        artifact.base = artifact.base and _saved(artifact.base)
        artifact = _saved(artifact)
        attempt.update_submission(
            artifact=artifact,
            pinned_revision=artifact.source["revision"],
            model_architecture=artifact.model_info.architecture,
            model_num_parameters=artifact.model_info.num_parameters,
        )


def _saved(artifact: Artifact) -> Artifact:
    if known := Artifact.objects.filter(key=artifact.key).first():
        # An earlier release may have counted its parameters, or read its template, less well.
        known.info = artifact.info
        known.save(update_fields=["info"])
        return known
    artifact.save()
    return artifact


def _check_adapter_template(submission: Submission, adapter: AdapterInfo) -> None:
    """A server has one template, and the wrong one would lower the adapter's rating unseen."""
    if submission.formatter is None and adapter.has_own_chat_template:
        raise PermanentError(
            "The adapter's chat template differs from its base's, which is the one that is served;"
            " submit it with a formatter, or remove its template."
        )


def _check_template(submission: Submission, info: ModelInfo) -> None:
    if submission.formatter is None and not info.has_chat_template:
        raise PermanentError(
            "The model has no chat template; submit it with a formatter, such as chatml."
        )


def _check_labels(submission: Submission, info: ModelInfo) -> None:
    known = {*(label.casefold() for label in info.labels), *map(str, range(len(info.labels)))}
    # A zero-shot guard takes any words for its label.
    guard = {} if "entailment" in known else submission.guard or {}
    named = [*(submission.head_weights or ()), guard.get("unsafe_label")]
    for label in filter(None, named):
        if label.casefold() not in known:
            labels = ", ".join(info.labels)[:300] or "none"
            raise PermanentError(f"The model has no label {label!r}; its labels are {labels}.")


def _fit_context(attempt: Attempt, context: int) -> None:
    """Limits that the submitter chose stand or are refused. The others take what is left."""
    params = attempt.submission.generation_params
    sent = attempt.submission.sent.get("generation_params") or {}
    reads, writes = params["max_input_tokens"], params["max_output_tokens"]
    if reads and writes and reads + writes <= context:
        return
    # A formatter's defaults give way to a short context.
    own_reads, own_writes = sent.get("max_input_tokens"), sent.get("max_output_tokens")
    if own_reads:
        writes = own_writes or min(writes or MAX_OUTPUT_TOKENS, context - reads)
    else:
        writes = own_writes or min(writes or MAX_OUTPUT_TOKENS, context // (2 if writes else 4))
        reads = min(reads or context, context - writes)
    if min(reads, writes) < 1 or reads + writes > context:
        raise PermanentError(
            f"max_input_tokens and max_output_tokens add up to {max(reads, 1) + max(writes, 1)},"
            f" and this model's context here is {context} tokens; lower them."
        )
    limits = {"max_input_tokens": reads, "max_output_tokens": writes}
    attempt.update_submission(generation_params=params | limits)
    attempt.log(f"Of its context of {context} tokens, it reads {reads} and writes {writes}.")
