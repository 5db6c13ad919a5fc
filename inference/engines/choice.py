"""The engines of one arena, and which of them serves a model."""

from inference.artifacts.model_info import ModelInfo, Task
from inference.engines.base import Engine
from inference.engines.capacity import Demand
from inference.engines.llama_cpp import LlamaCppEngine
from inference.engines.machine import Machine
from inference.engines.transformers.launch import TransformersEngine
from inference.engines.vllm import VllmEngine
from inference.errors import PermanentError


class Engines:
    """With `in_cluster`, engines come from container images and need not be installed here."""

    def __init__(
        self,
        machine: Machine,
        *,
        in_cluster: bool = False,
        llama_server: str | None = None,
        vllm_python: str | None = None,
        max_context_tokens: int = 4096,
    ) -> None:
        self.machine = machine
        self.in_cluster = in_cluster
        self.transformers = TransformersEngine(max_context_tokens)
        self.llama_cpp = LlamaCppEngine(max_context_tokens, llama_server)
        self.vllm = VllmEngine(max_context_tokens, vllm_python)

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
        """The named engine, or the choice. Refuses if it is not installed or lacks the method."""
        engine = self[name] if name else self.choose(gguf=bool(info.gguf_file), task=info.task)
        if not self.in_cluster and (advice := engine.missing()):
            raise PermanentError(advice)
        engine.check_quantization(quantization, info)
        return engine

    def demand(self, engine: Engine, info: ModelInfo, quantization: str | None = None) -> Demand:
        # In a cluster a GPU cannot be shared, and only vLLM's image is built for one.
        capable = self.machine.gpus and (
            engine is self.vllm if self.in_cluster else engine.supports_gpu()
        )
        return engine.demand(info, quantization, on_gpu=bool(capable))
