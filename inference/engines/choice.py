"""The engines of one arena, and which of them serves a model."""

from collections.abc import Collection
from pathlib import Path

from inference.artifacts.model_info import ModelInfo, Task
from inference.engines.base import Engine
from inference.engines.capacity import Demand
from inference.engines.llama_cpp import LlamaCppEngine
from inference.engines.machine import Machine
from inference.engines.transformers.launch import TransformersEngine
from inference.engines.vllm.launch import VllmEngine
from inference.errors import PermanentError

# A smaller model runs well enough on processors, and in a cluster it would take a whole GPU.
CLUSTER_GPU_PARAMETERS = 1_000_000_000


class Engines:
    """With `in_cluster`, engines come from container images and need not be installed here.

    `gpu_images` then names the engines besides vLLM that have an image built for GPUs.
    """

    def __init__(
        self,
        machine: Machine,
        *,
        in_cluster: bool = False,
        gpu_images: Collection[str] = (),
        folder: Path | None = None,
        llama_server: str | None = None,
        vllm_python: str | None = None,
        max_context_tokens: int = 4096,
    ) -> None:
        self.machine = machine
        self.in_cluster = in_cluster
        self._gpu_images = gpu_images
        self.transformers = TransformersEngine(max_context_tokens)
        self.llama_cpp = LlamaCppEngine(max_context_tokens, llama_server)
        self.vllm = VllmEngine(max_context_tokens, vllm_python, folder, has_gpu=bool(machine.gpus))

    def __getitem__(self, name: str) -> Engine:
        return {engine.name: engine for engine in self.all()}[name]

    def all(self) -> tuple[Engine, ...]:
        return self.transformers, self.llama_cpp, self.vllm

    def choose(self, *, gguf: bool, task: Task) -> Engine:
        """Needs nothing from the model's files, so a submission can be checked as it arrives."""
        if gguf:
            return self.llama_cpp
        has_vllm = self.machine.gpus and (self.in_cluster or not self.vllm.missing())
        return self.vllm if task == "generate" and has_vllm else self.transformers

    def for_model(
        self, info: ModelInfo, quantization: str | None = None, *, name: str = ""
    ) -> Engine:
        """The named engine, or the choice. Refuses a model that it could not load here."""
        engine = self[name] if name else self.choose(gguf=bool(info.gguf_file), task=info.task)
        if not self.in_cluster and (advice := engine.missing()):
            raise PermanentError(advice)
        engine.check_quantization(quantization, info)
        if obstacle := engine.obstacle(info):
            raise PermanentError(f"The {engine.name} engine {obstacle}; {self._way_out(info)}.")
        return engine

    def demand(self, engine: Engine, info: ModelInfo, quantization: str | None = None) -> Demand:
        return engine.demand(info, quantization, on_gpu=self.uses_gpu(engine, info))

    def uses_gpu(self, engine: Engine, info: ModelInfo | None = None) -> bool:
        if not self.machine.gpus:
            return False
        if not self.in_cluster:
            return engine.supports_gpu()
        is_large = info is None or info.num_parameters >= CLUSTER_GPU_PARAMETERS
        return engine is self.vllm or (engine.name in self._gpu_images and is_large)

    def gpu_advice(self) -> str | None:
        """For a machine that would serve chat models far more slowly than it could."""
        if self.in_cluster or not self.machine.gpus or not (advice := self.vllm.missing()):
            return None
        return f"There is a GPU ({', '.join(gpu.name for gpu in self.machine.gpus)}), but {advice}"

    def _way_out(self, info: ModelInfo) -> str:
        if not self.transformers.obstacle(info):
            return "submit it with the engine transformers, which serves it"
        if self.vllm.obstacle(info):
            other = "its unquantized weights" if info.quantized_as else "another model"
            return f"no other engine serves it, so submit {other}, or a GGUF file"
        if not self.machine.gpus:
            return "the engine vllm serves it, on an arena with an NVIDIA GPU"
        if not self.in_cluster and self.vllm.missing():
            return "the engine vllm serves it, after an operator's `ringside engines install vllm`"
        return "submit it with the engine vllm, which serves it"
