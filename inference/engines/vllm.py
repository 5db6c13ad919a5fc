"""Serves safetensors models with vLLM, which may live in an environment of its own."""

import os
import shutil
import subprocess
import sys
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from inference.artifacts.adapters import MAX_RANK, AdapterInfo
from inference.artifacts.model_info import ModelInfo
from inference.engines.base import MAX_ADAPTERS, Engine, Launch, ServerSpec
from inference.engines.capacity import Demand

VERSION = "0.32.0"  # The release whose flags these are.
MODULE = "vllm.entrypoints.openai.api_server"
PLUGINS = Path(__file__).with_name("vllm_plugins")
KEY_GUARD = ("--middleware", "ringside_key_guard.RequireKey")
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
ADAPTERS_IN_A_BATCH = 4
# The dense families that vLLM marks `SupportsLoRA`. It would not start with LoRA on a model that
# lacks the mark, and it would set gigabytes aside for the experts of a sparse one.
LORA_FAMILIES = (
    *("Apertus", "Cohere", "Cohere2", "Ernie4_5", "Exaone4", "Gemma", "Gemma2", "Gemma3", "Glm4"),
    *("Granite", "Lfm2", "Llama", "Ministral3", "Mistral", "Nemotron", "OPT", "Phi3", "Qwen2"),
    *("Qwen3", "Qwen3_5"),
)
LORA_ARCHITECTURES = frozenset(
    {"Gemma3ForConditionalGeneration", *(f"{family}ForCausalLM" for family in LORA_FAMILIES)}
)


class VllmEngine(Engine):
    name = "vllm"
    key_variable = "VLLM_API_KEY"
    bits_per_weight: ClassVar = dict.fromkeys(ONLINE_METHODS, 10.0)
    image_program: ClassVar = ["python3", "-m", MODULE]
    plugin_folder = PLUGINS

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
        slots = 2 * ADAPTERS_IN_A_BATCH * MAX_RANK * info.lora_parameters_per_rank
        # The slots for adapters come out of the margin. A small model's need more than that.
        margin = max(weights // 10, slots if self.takes_adapters(info) else 0)
        model = weights + margin + self.cache_bytes(info)
        if not on_gpu:
            return Demand(PROCESS_BYTES + model)
        # Tensor parallelism gives each GPU an equal number of attention heads.
        splits = tuple(count for count in (1, 2, 4, 8) if info.attention_heads % count == 0)
        return Demand(PROCESS_BYTES, model, splits)

    def takes_adapters(self, info: ModelInfo) -> bool:
        return info.architecture in LORA_ARCHITECTURES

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
        else:  # A CPU build would compile for minutes, and take most of the memory for its cache.
            arguments += ["--enforce-eager"]
            arguments += ["--kv-cache-memory-bytes", str(self.cache_bytes(spec.info))]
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
        program = [self._python, "-P", "-m", MODULE, *KEY_GUARD]
        return Launch(program, arguments, environment | {"PYTHONPATH": path})

    def quantizer(self, info: ModelInfo, method: str, source: Path, target: Path) -> None:
        """vLLM quantizes as it loads."""

    @cached_property
    def _installed(self) -> bool:
        if not shutil.which(self._python):
            return False
        probe = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('vllm'))"
        return subprocess.run([self._python, "-P", "-c", probe], check=False).returncode == 0
