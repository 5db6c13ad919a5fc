"""Serves safetensors models with vLLM, which may live in an environment of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import ClassVar

from inference.artifacts.inspection.adapters import MAX_RANK, MERGE, AdapterInfo
from inference.artifacts.model_info import ModelInfo
from inference.engines.base import MAX_ADAPTERS, Engine, Launch, ServerSpec
from inference.engines.capacity import GPU_OVERHEAD_BYTES, Demand
from inference.engines.vllm.environment import installed_python
from inference.engines.vllm.table import table
from inference.errors import PermanentError

MODULE = "vllm.entrypoints.openai.api_server"
PLUGINS = Path(__file__).with_name("plugins")
KEY_GUARD = ("--middleware", "ringside_key_guard.RequireKey")
PROCESS_BYTES = 4_000_000_000
IMAGE_ENCODER_BYTES = 2_000_000_000  # vLLM tries the largest image as it starts.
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
ADAPTERS_IN_A_BATCH = 4


class VllmEngine(Engine):
    name = "vllm"
    key_variable = "VLLM_API_KEY"
    bits_per_weight: ClassVar = dict.fromkeys(ONLINE_METHODS, 10.0)
    image_program: ClassVar = ["python3", "-m", MODULE]
    plugin_folder = PLUGINS

    def __init__(
        self,
        max_context_tokens: int,
        python: str | None = None,
        folder: Path | None = None,
        *,
        has_gpu: bool = True,
    ) -> None:
        """Without `python`, it runs from the environment built in `folder`, or else from ours."""
        super().__init__(max_context_tokens)
        self._named_python = python
        self._folder = folder
        self._has_gpu = has_gpu
        self._found_in: str | None = None

    @property
    def python(self) -> str:
        built = self._folder and installed_python(self._folder)
        return self._named_python or str(built or sys.executable)

    def missing(self) -> str | None:
        if not (self._has_gpu or self._named_python):  # One that is named may be built for CPUs.
            return "vLLM needs an NVIDIA GPU, and nvidia-smi lists none here."
        if self._is_installed():
            return None
        if self._named_python:
            return (
                "vLLM is not installed in the Python that RINGSIDE_VLLM_PYTHON names; an operator"
                " can unset that and run `ringside engines install vllm`."
            )
        return "vLLM is not installed here; an operator can run `ringside engines install vllm`."

    def obstacle(self, info: ModelInfo) -> str | None:
        if info.gguf_file or info.task != "generate":
            return "serves only text generators in safetensors"
        if info.architecture not in table().architectures:
            return f"does not know the architecture {info.architecture}"
        if info.quantized_as and info.quantized_as not in table().quant_methods:
            return f"cannot load weights quantized with {info.quantized_as}"
        return None

    def abilities(self) -> str:
        known = table()
        return (
            f"{len(known.architectures)} architectures, {len(known.with_lora)} with adapters;"
            f" weights quantized as {', '.join(known.quant_methods)}"
        )

    def supports_gpu(self) -> bool:
        return True

    def demand(self, info: ModelInfo, quantization: str | None, *, on_gpu: bool) -> Demand:
        model = self._bytes_before_cache(info, quantization) + self.cache_bytes(info)
        if not on_gpu:
            return Demand(PROCESS_BYTES + model)
        # Tensor parallelism gives each GPU an equal number of attention heads.
        splits = tuple(count for count in (1, 2, 4, 8) if info.attention_heads % count == 0)
        return Demand(PROCESS_BYTES, model, splits)

    def takes_adapters(self, info: ModelInfo) -> bool:
        """It would set gigabytes aside for the adapters of a sparse model's experts."""
        return info.architecture in table().with_lora and not info.has_experts

    def check_adapter(self, info: ModelInfo, adapter: AdapterInfo) -> None:
        super().check_adapter(info, adapter)
        if adapter.has_foreign_names:  # It would skip those layers, and answer as the base.
            raise PermanentError(
                f"The adapter names its layers otherwise than a {info.architecture} does, so vLLM"
                f" would ignore it; set engine to transformers, or {MERGE}."
            )

    def adapter_demand(self, adapter: AdapterInfo, *, on_gpu: bool) -> Demand:
        """It waits in main memory, and takes turns in the slots."""
        return Demand(2 * adapter.num_parameters)

    def adapter_uploads(self, folder: Path, plugins: Path) -> Launch:
        # The last middleware is the outermost.
        arguments = ["--middleware", "ringside_uploads.ReceiveAdapters", *KEY_GUARD]
        environment = {"PYTHONPATH": str(plugins), "RINGSIDE_ADAPTER_UPLOADS": str(folder)}
        return Launch([], arguments, environment)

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
        else:  # A CPU build would compile for minutes.
            arguments += ["--enforce-eager"]
        # Left to measure, it would charge itself for every server that starts at the same time.
        arguments += ["--kv-cache-memory-bytes", str(self._cache_share(spec))]
        arguments += _reading_and_writing(spec.info)
        if spec.quantization:
            arguments += ["--quantization", ONLINE_METHODS[spec.quantization]]
        environment = dict(ENVIRONMENT)
        if self.takes_adapters(spec.info):  # From the start, or the first would need a restart.
            arguments += ["--enable-lora", "--max-lora-rank", str(MAX_RANK)]
            arguments += ["--max-loras", str(ADAPTERS_IN_A_BATCH)]
            arguments += ["--max-cpu-loras", str(MAX_ADAPTERS)]
            environment["VLLM_ALLOW_RUNTIME_LORA_UPDATING"] = "1"
        # The guard is part of the program, because only a pod that takes adapters has this folder.
        path = os.pathsep.join(filter(None, [str(PLUGINS), os.environ.get("PYTHONPATH")]))
        # It compiles kernels with programs of its own environment, such as ninja.
        programs = [self.python.rpartition("/")[0], os.environ.get("PATH")]
        environment |= {"PYTHONPATH": path, "PATH": os.pathsep.join(filter(None, programs))}
        return Launch([self.python, "-P", "-m", MODULE, *KEY_GUARD], arguments, environment)

    def quantizer(self, info: ModelInfo, method: str, source: Path, target: Path) -> None:
        """vLLM quantizes as it loads."""

    def _bytes_before_cache(self, info: ModelInfo, quantization: str | None) -> int:
        weights = self.weights_bytes(info, quantization)
        slots = 2 * ADAPTERS_IN_A_BATCH * MAX_RANK * info.lora_parameters_per_rank
        # The slots for adapters come out of the margin. A small model's need more than that.
        margin = max(weights // 10, slots if self.takes_adapters(info) else 0)
        return weights + margin + (IMAGE_ENCODER_BYTES if info.reads_images else 0)

    def _cache_share(self, spec: ServerSpec) -> int:
        """On each GPU, all of the reservation that nothing else needs."""
        least = self.cache_bytes(spec.info)
        if not (gpus := spec.placement.gpus):
            return least
        share = gpus[0].memory_bytes * spec.placement.gpu_percent // 100 - GPU_OVERHEAD_BYTES
        taken = self._bytes_before_cache(spec.info, spec.quantization)
        return max(least // len(gpus), share - taken // len(gpus))

    def _is_installed(self) -> bool:
        """Only a yes is remembered, so that installing it needs no restart."""
        python = self.python
        if python != self._found_in and shutil.which(python):
            probe = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('vllm'))"
            if subprocess.run([python, "-P", "-c", probe], check=False).returncode == 0:
                self._found_in = python
        return python == self._found_in


def _reading_and_writing(info: ModelInfo) -> list[str]:
    arguments = []
    if info.reasoning_format:
        arguments += ["--reasoning-parser", info.reasoning_format]
    if info.tool_format:
        arguments += ["--enable-auto-tool-choice", "--tool-call-parser", info.tool_format]
    if info.reads_images:  # Or it would set memory aside for the longest video.
        arguments += ["--limit-mm-per-prompt", '{"video": 0, "audio": 0}']
    else:  # A fine-tune often keeps the image encoder, and not the files that vLLM needs for it.
        arguments += ["--language-model-only"]
    return arguments
