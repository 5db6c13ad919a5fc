"""The fetch, quantize and store stages.

Each makes sure of the one before it, which may have run on another machine. For an adapter,
each works on the base first.
"""

from collections.abc import Callable
from pathlib import Path

from arena.core.leases import hold_lease
from arena.submissions.deployments import hosting
from arena.submissions.models import Artifact
from arena.submissions.pipeline.stage import Attempt, Done, StageResult, Wait
from inference.artifacts.disk import format_bytes, remove_folder
from inference.artifacts.fetch import fetch
from inference.artifacts.source import Source
from inference.engines.quantize import Quantized, quantize


def holding_files(work: Callable[[Attempt, Artifact], None]) -> Callable[[Attempt], StageResult]:
    """Makes a stage that waits its turn: one submission at a time writes an artifact's files."""

    def stage(attempt: Attempt) -> StageResult:
        # Only a teardown can meet this, of a submission that never passed validation.
        if attempt.submission.artifact is None:
            attempt.log("It has no files.")
            return Done()
        for artifact in attempt.artifact.parts:
            with hold_lease(f"artifact:{artifact.key}") as claim:
                if claim is None:
                    reason = "Waiting for another submission that is working on the same files."
                    return Wait(reason, seconds=2)
                if attempt.artifact.base:
                    attempt.log("The adapter:" if artifact.base else "Its base:")
                work(attempt, artifact)
        return Done()

    return stage


@holding_files
def fetch_files(attempt: Attempt, artifact: Artifact) -> None:
    if not _is_stored(attempt, artifact):
        source = Source.model_validate(artifact.source)
        attempt.log(f"Fetching {len(source.files)} files, {format_bytes(source.size)}.")
        _fetched(attempt, artifact)


@holding_files
def quantize_files(attempt: Attempt, artifact: Artifact) -> None:
    if not artifact.quantization or _is_stored(attempt, artifact):
        return
    result = _quantized(attempt, artifact)
    if result.at_load:
        attempt.log(f"The engine quantizes to {artifact.quantization} as it loads the weights.")
        return
    with attempt.locked():
        sizes = {"bytes_before": result.bytes_before, "bytes_after": result.bytes_after}
        Artifact.objects.filter(pk=artifact.pk).update(**sizes)
    before, after = format_bytes(result.bytes_before), format_bytes(result.bytes_after)
    attempt.log(f"Quantized to {artifact.quantization}: {before} before, {after} after.")


@holding_files
def store_files(attempt: Attempt, artifact: Artifact) -> None:
    if not _is_stored(attempt, artifact):
        if artifact.quantization:
            folder = _quantized(attempt, artifact).folder
        else:
            folder = _fetched(attempt, artifact)
        hosting.store().put(artifact.key, folder, attempt.progress)
        attempt.log("Stored.")
    remove_folder(hosting.work_folder(artifact.key))


def _is_stored(attempt: Attempt, artifact: Artifact) -> bool:
    if stored := hosting.store().has(artifact.key):
        attempt.log("These weights are stored already.")
    return stored


def _fetched(attempt: Attempt, artifact: Artifact) -> Path:
    folder = hosting.work_folder(artifact.key) / "fetched"
    source = Source.model_validate(artifact.source)
    token = attempt.submission.hf_auth_token.reveal()
    fetch(source, folder, token=token, progress=attempt.progress)
    return folder


def _quantized(attempt: Attempt, artifact: Artifact) -> Quantized:
    return quantize(
        hosting.engines()[attempt.submission.engine],
        artifact.model_info,
        artifact.quantization,
        source=_fetched(attempt, artifact),
        target=hosting.work_folder(artifact.key) / "quantized",
        timeout_seconds=attempt.remaining_seconds,
    )
