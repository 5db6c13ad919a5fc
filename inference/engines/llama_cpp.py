"""Serves GGUF files with llama.cpp's `llama-server`."""

import re
import shutil
import subprocess
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from inference.artifacts.model_info import ModelInfo
from inference.engines.base import CONVERSATIONS, Engine, Launch, ServerSpec
from inference.engines.capacity import Demand
from inference.errors import PermanentError

MIN_BUILD = 9222
PROCESS_BYTES = 300_000_000
PROMPT_CACHE_MEBIBYTES = 256  # llama-server would take up to 8,192.
GPU_SPLITS = (1, 2, 3, 4, 5, 6, 7, 8)


class LlamaCppEngine(Engine):
    name = "llama_cpp"
    key_variable = "LLAMA_API_KEY"
    bits_per_weight: ClassVar = {
        "Q8_0": 8.5,
        "Q6_K": 6.6,
        "Q5_K_M": 5.7,
        "Q5_K_S": 5.6,
        "Q4_K_M": 4.9,
        "Q4_K_S": 4.7,
        "Q4_0": 4.7,
        "Q3_K_M": 4.0,
        "Q2_K": 3.2,
    }
    image_program: ClassVar = ["/app/llama-server"]

    def __init__(self, max_context_tokens: int, server: str | None = None) -> None:
        super().__init__(max_context_tokens)
        self._server = server or "llama-server"
        self._is_recent = False

    def missing(self) -> str | None:
        if shutil.which(self._server):
            return self._too_old()
        return (
            "GGUF models need llama-server, which is not installed here; an operator can get it"
            " with `brew install llama.cpp` or `conda install -c conda-forge llama.cpp`, and put"
            " it on PATH or name it in RINGSIDE_LLAMA_SERVER."
        )

    def obstacle(self, info: ModelInfo) -> str | None:
        return None if info.gguf_file else "serves only GGUF files"

    def abilities(self) -> str:
        return "GGUF files, without adapters"

    def supports_gpu(self) -> bool:
        try:
            return b"CUDA0" in self._devices
        except (OSError, subprocess.SubprocessError):
            return False

    def demand(self, info: ModelInfo, quantization: str | None, *, on_gpu: bool) -> Demand:
        model = self.weights_bytes(info, quantization) + self.cache_bytes(info)
        process = PROCESS_BYTES + (PROMPT_CACHE_MEBIBYTES << 20)
        return Demand(process, model, GPU_SPLITS) if on_gpu else Demand(process + model)

    def launch(self, spec: ServerSpec, folder: Path, *, host: str, port: int) -> Launch:
        model = folder / _model_file(spec.info, spec.quantization)
        # The context is divided among the slots.
        context = self.context_tokens(spec.info) * CONVERSATIONS
        arguments = ["--model", str(model), "--alias", spec.name]
        arguments += ["--host", host, "--port", str(port)]
        arguments += ["--ctx-size", str(context), "--parallel", str(CONVERSATIONS)]
        arguments += ["--n-gpu-layers", "999" if spec.placement.gpus else "0"]
        arguments += ["--cache-ram", str(PROMPT_CACHE_MEBIBYTES)]
        arguments += ["--jinja", "--no-webui", "--no-slots"]
        if spec.threads:
            arguments += ["--threads", str(spec.threads)]
        return Launch([self._server_path()], arguments)

    def quantizer(self, info: ModelInfo, method: str, source: Path, target: Path) -> Launch:
        beside = Path(self._server_path()).with_name("llama-quantize")
        program = shutil.which(beside) or shutil.which("llama-quantize")
        if program is None:
            raise PermanentError(
                "llama-quantize is not installed here; leave quantization out and set gguf_file"
                " to a quantized file."
            )
        files = [source / _model_file(info, None), target / _model_file(info, method)]
        return Launch([program], [*map(str, files), method])

    def _too_old(self) -> str | None:
        """An old build is asked again each time, so that an upgrade needs no restart."""
        if self._is_recent:
            return None
        try:
            answer = subprocess.run([self._server, "--version"], capture_output=True, timeout=60)
        except (OSError, subprocess.SubprocessError) as error:
            return f"GGUF models need llama-server, which does not run ({type(error).__name__})."
        found = re.search(rb"(?m)^version: (\d+) ", answer.stdout + answer.stderr)
        # A build made without git's history, as conda-forge's is, calls itself 0 or 1.
        if found and 1 < (build := int(found[1])) < MIN_BUILD:
            return (
                f"GGUF models need llama.cpp build {MIN_BUILD} or newer, and this llama-server is"
                f" build {build}; an operator can upgrade it."
            )
        self._is_recent = True
        return None

    @cached_property
    def _devices(self) -> bytes:
        """Slow to ask, since it starts CUDA. A probe that could not run is not remembered."""
        command = [self._server, "--list-devices"]
        return subprocess.run(command, capture_output=True, timeout=60).stdout

    def _server_path(self) -> str:
        found = shutil.which(self._server)
        return str(Path(found).absolute()) if found else self._server


def _model_file(info: ModelInfo, quantization: str | None) -> str:
    return f"model-{quantization}.gguf" if quantization else str(info.gguf_file)
