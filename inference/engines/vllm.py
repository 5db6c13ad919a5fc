"""Serves safetensors models with vLLM, which may live in an environment of its own."""

import os
import shutil
import subprocess
import sys
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from inference.artifacts.model_info import ModelInfo
from inference.engines.base import Engine, Launch, ServerSpec
from inference.engines.capacity import Demand

VERSION = "0.32.0"  # The release whose flags these are.
MODULE = "vllm.entrypoints.openai.api_server"
PLUGINS = Path(__file__).with_name("vllm_plugins")
PROCESS_BYTES = 4_000_000_000
MAX_SEQUENCES = 64
# vLLM's processes talk to each other over sockets with no key, so those stay on loopback.
ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
}
# Those that vLLM applies to plain weights as it loads them. Its own "fp8" reads a checkpoint.
ONLINE_METHODS = {
    "fp8": "fp8_per_tensor",
    "fp8_per_channel": "fp8_per_channel",
    "fp8_per_block": "fp8_per_block",
}


class VllmEngine(Engine):
    name = "vllm"
    key_variable = "VLLM_API_KEY"
    bits_per_weight: ClassVar = dict.fromkeys(ONLINE_METHODS, 10.0)
    image_program: ClassVar = ["python3", "-m", MODULE]

    def __init__(self, max_context_tokens: int, python: str | None = None) -> None:
        super().__init__(max_context_tokens)
        self._python = python or sys.executable

    def missing(self) -> str | None:
        if self._installed:
            return None
        return (
            f"vLLM is not installed here; an operator can run `pip install vllm=={VERSION}` in an"
            " environment of its own and name that Python in RINGSIDE_VLLM_PYTHON."
        )

    def supports_gpu(self) -> bool:
        return True

    def demand(self, info: ModelInfo, quantization: str | None, *, on_gpu: bool) -> Demand:
        weights = self.weights_bytes(info, quantization)
        model = int(1.1 * weights) + self.cache_bytes(info)
        if not on_gpu:
            return Demand(PROCESS_BYTES + model)
        # Tensor parallelism gives each GPU an equal number of attention heads.
        splits = tuple(count for count in (1, 2, 4, 8) if info.attention_heads % count == 0)
        return Demand(PROCESS_BYTES, model, splits)

    def launch(self, spec: ServerSpec, folder: Path, *, host: str, port: int) -> Launch:
        arguments = ["--model", str(folder), "--served-model-name", spec.name]
        arguments += ["--host", host, "--port", str(port)]
        arguments += ["--max-model-len", str(self.context_tokens(spec.info))]
        arguments += ["--max-num-seqs", str(MAX_SEQUENCES), "--load-format", "safetensors"]
        # Otherwise the repo's generation_config.json would add to a submission's parameters.
        arguments += ["--generation-config", "vllm", "--disable-uvicorn-access-log"]
        if gpus := spec.placement.gpus:
            arguments += ["--tensor-parallel-size", str(len(gpus))]
            arguments += ["--gpu-memory-utilization", str(spec.placement.gpu_percent / 100)]
        else:  # A CPU build would compile for minutes, and take most of the memory for its cache.
            arguments += ["--enforce-eager"]
            arguments += ["--kv-cache-memory-bytes", str(self.cache_bytes(spec.info))]
        if spec.quantization:
            arguments += ["--quantization", ONLINE_METHODS[spec.quantization]]
        # Part of the program, because a pod lacks this folder. A NetworkPolicy guards it instead.
        guard = ["--middleware", "ringside_key_guard.RequireKey"]
        path = os.pathsep.join(filter(None, [str(PLUGINS), os.environ.get("PYTHONPATH")]))
        program = [self._python, "-P", "-m", MODULE, *guard]
        return Launch(program, arguments, ENVIRONMENT | {"PYTHONPATH": path})

    def quantizer(self, info: ModelInfo, method: str, source: Path, target: Path) -> None:
        """vLLM quantizes as it loads."""

    @cached_property
    def _installed(self) -> bool:
        if not shutil.which(self._python):
            return False
        probe = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('vllm'))"
        return subprocess.run([self._python, "-P", "-c", probe], check=False).returncode == 0
