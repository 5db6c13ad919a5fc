"""The fetch, quantize and store stages.

Each makes sure of the one before it, which may have run on another machine.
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


def holding_files(work: Callable[[Attempt], None]) -> Callable[[Attempt], StageResult]:
    """Makes a stage that waits its turn: one submission at a time writes an artifact's files."""

    def stage(attempt: Attempt) -> StageResult:
        # Only a teardown can meet this, of a submission that never passed validation.
        if attempt.submission.artifact is None:
            attempt.log("It has no files.")
            return Done()
        with hold_lease(f"artifact:{attempt.artifact.key}") as claim:
            if claim is None:
                return Wait(
                    "Waiting for another submission that is working on the same files.", seconds=2
                )
            work(attempt)
        return Done()

    return stage


@holding_files
def fetch_files(attempt: Attempt) -> None:
    if not _is_stored(attempt):
        source = Source.model_validate(attempt.artifact.source)
        attempt.log(f"Fetching {len(source.files)} files, {format_bytes(source.size)}.")
        _fetched(attempt)


@holding_files
def quantize_files(attempt: Attempt) -> None:
    if _is_stored(attempt):
        return
    artifact, result = attempt.artifact, _quantized(attempt)
    if result.at_load:
        attempt.log(f"The engine quantizes to {artifact.quantization} as it loads the weights.")
        return
    with attempt.locked():
        sizes = {"bytes_before": result.bytes_before, "bytes_after": result.bytes_after}
        Artifact.objects.filter(pk=artifact.pk).update(**sizes)
    before, after = format_bytes(result.bytes_before), format_bytes(result.bytes_after)
    attempt.log(f"Quantized to {artifact.quantization}: {before} before, {after} after.")


@holding_files
def store_files(attempt: Attempt) -> None:
    artifact = attempt.artifact
    if not _is_stored(attempt):
        folder = _quantized(attempt).folder if artifact.quantization else _fetched(attempt)
        hosting.store().put(artifact.key, folder, attempt.progress)
        attempt.log("Stored.")
    remove_folder(hosting.work_folder(artifact.key))


def _is_stored(attempt: Attempt) -> bool:
    if stored := hosting.store().has(attempt.artifact.key):
        attempt.log("These weights are stored already.")
    return stored


def _fetched(attempt: Attempt) -> Path:
    folder = hosting.work_folder(attempt.artifact.key) / "fetched"
    source = Source.model_validate(attempt.artifact.source)
    token = attempt.submission.hf_auth_token.reveal()
    fetch(source, folder, token=token, progress=attempt.progress)
    return folder


def _quantized(attempt: Attempt) -> Quantized:
    artifact = attempt.artifact
    return quantize(
        hosting.engines()[attempt.submission.engine],
        artifact.model_info,
        artifact.quantization,
        source=_fetched(attempt),
        target=hosting.work_folder(artifact.key) / "quantized",
        timeout_seconds=attempt.remaining_seconds,
    )
