"""The quantize stage: runs an engine's own tool in a child process."""

import secrets
import subprocess
from dataclasses import dataclass
from pathlib import Path

from inference.artifacts.disk import folder_size, remove_folder, require_space, writing_to
from inference.artifacts.model_info import ModelInfo
from inference.engines.base import Engine, Launch, child_environment
from inference.engines.output import failure_line
from inference.errors import PermanentError, RetryableError


@dataclass(frozen=True)
class Quantized:
    folder: Path  # What to store.
    bytes_before: int
    bytes_after: int
    at_load: bool = False  # The server quantizes as it loads, so the files are unchanged.


def quantize(
    engine: Engine,
    info: ModelInfo,
    method: str,
    *,
    source: Path,
    target: Path,
    timeout_seconds: float = 3600,
) -> Quantized:
    """`target` appears only when whole, and is kept if already there. `source` is only read."""
    engine.check_quantization(method, info)
    before = folder_size(source)
    # A folder for each attempt, since the tool that a killed worker started may still be writing.
    unfinished = target.absolute().with_name(f"{target.name}.partial-{secrets.token_hex(4)}")
    launch = engine.quantizer(info, method, source.absolute(), unfinished)
    if launch is None:
        return Quantized(source, before, before, at_load=True)
    with writing_to(target):
        if not target.exists():
            for abandoned in target.parent.glob(f"{target.name}.partial-*"):
                remove_folder(abandoned)
            require_space(target.parent, engine.weights_bytes(info, method))
            unfinished.mkdir()
            try:
                _run(launch, method, timeout_seconds)
                unfinished.rename(target)
            finally:
                remove_folder(unfinished)
    return Quantized(target, before, folder_size(target))


def _run(launch: Launch, method: str, timeout_seconds: float) -> None:
    try:
        result = subprocess.run(
            launch.command,
            env=child_environment(launch) | {"CUDA_VISIBLE_DEVICES": ""},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=timeout_seconds,
        )
    except subprocess.TimeoutExpired:
        raise PermanentError(
            f"Quantizing to {method} took too long; submit quantized weights."
        ) from None
    if result.returncode < 0:
        raise RetryableError(f"The quantizer was ended by signal {-result.returncode}.")
    if result.returncode:
        reason = failure_line(result.stdout.decode(errors="replace"))
        raise PermanentError(f"Quantizing to {method} failed ({reason}); leave quantization out.")
