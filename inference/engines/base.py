"""What every engine is given, and what it must be able to say."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from pydantic import BaseModel, Field

from inference.artifacts.inspection.adapters import MERGE, AdapterInfo
from inference.artifacts.model_info import ModelInfo
from inference.engines.capacity import Demand, Placement
from inference.errors import PermanentError

# The cache is sized for this many conversations of full length at once.
CONVERSATIONS = 4
MAX_ADAPTERS = 32  # On one server.
# A child sees these and nothing else, so none of the site's secrets.
INHERITED = frozenset(
    {"PATH", "HOME", "USER", "LANG", "TZ", "TMPDIR", "XDG_CACHE_HOME", "PYTHONPATH", "CC", "CXX"}
)
INHERITED_PREFIXES = (
    *("LC_", "LD_", "DYLD_", "OMP_", "MKL_", "MALLOC_"),
    *("CUDA_", "NVIDIA_", "NCCL_", "PYTORCH_", "TORCH", "TRITON_", "VLLM_", "GGML_"),
)


class ServerSpec(BaseModel, frozen=True):
    """One model server, as either deployer starts it."""

    # Also the `model` of its requests. Kubernetes adds suffixes, and allows 63 characters in all.
    name: str = Field(pattern=r"^[a-z]([a-z0-9-]{0,38}[a-z0-9])?$")
    engine: str
    artifact_key: str
    info: ModelInfo
    placement: Placement
    api_key: str = Field(pattern=r"^[\w.~-]+$", repr=False)
    quantization: str | None = None
    threads: int | None = None


@dataclass(frozen=True)
class Launch:
    program: list[str]
    arguments: list[str]
    environment: dict[str, str] = field(default_factory=dict)

    @property
    def command(self) -> list[str]:
        return [*self.program, *self.arguments]


class Engine(ABC):
    name: ClassVar[str]
    key_variable: ClassVar[str]  # Where the server reads its key from.
    bits_per_weight: ClassVar[Mapping[str, float]]  # For each quantization method.
    image_program: ClassVar[list[str]]  # What starts the server in its container image.
    plugin_folder: ClassVar[Path | None] = None  # Ringside's modules that its server imports.
    health_path: ClassVar[str] = "/health"  # Answers 200, without a key, once the model is loaded.

    def __init__(self, max_context_tokens: int) -> None:
        self.max_context_tokens = max_context_tokens

    @property
    def quantization_methods(self) -> tuple[str, ...]:
        return tuple(self.bits_per_weight)

    def check_quantization(self, method: str | None, info: ModelInfo | None = None) -> None:
        if method and method not in self.bits_per_weight:
            methods = ", ".join(self.quantization_methods)
            raise PermanentError(
                f"The {self.name} engine has no {method!r}; choose from {methods}."
            )
        if method and info and info.quantized_as:
            raise PermanentError(
                f"The weights are already quantized ({info.quantized_as}); leave quantization out."
            )

    def context_tokens(self, info: ModelInfo) -> int:
        """The most that a prompt and its reply may hold together."""
        return min(info.context_length or self.max_context_tokens, self.max_context_tokens)

    def cache_bytes(self, info: ModelInfo) -> int:
        return info.kv_bytes_per_token * self.context_tokens(info) * CONVERSATIONS

    def weights_bytes(self, info: ModelInfo, quantization: str | None) -> int:
        if quantization:
            return int(info.num_parameters * self.bits_per_weight[quantization] / 8)
        return info.weights_bytes

    def takes_adapters(self, info: ModelInfo) -> bool:
        """Whether a server of this model starts ready for LoRA adapters."""
        return False

    def check_adapter(self, info: ModelInfo, adapter: AdapterInfo) -> None:
        if not self.takes_adapters(info):
            raise PermanentError(
                f"The {self.name} engine serves no adapter on a {info.architecture}; {MERGE}."
            )

    def adapter_demand(self, adapter: AdapterInfo, *, on_gpu: bool) -> Demand:
        """What one adapter adds to the demand of its base."""
        raise NotImplementedError

    def adapter_uploads(self, folder: Path, plugins: Path) -> Launch:
        """What a pod adds to its launch, so that it can be sent adapters and keep them in `folder`.

        The pod finds the files of `plugin_folder` in `plugins`.
        """
        raise NotImplementedError

    @abstractmethod
    def missing(self) -> str | None:
        """If the engine is not installed here, a sentence that says how to get it."""

    @abstractmethod
    def obstacle(self, info: ModelInfo) -> str | None:
        """Why it could not load this model, in words that follow "The engine"."""

    @abstractmethod
    def abilities(self) -> str:
        """What it loads, for an operator to read."""

    @abstractmethod
    def supports_gpu(self) -> bool:
        """Whether the build installed here can use an NVIDIA GPU."""

    @abstractmethod
    def demand(self, info: ModelInfo, quantization: str | None, *, on_gpu: bool) -> Demand: ...

    @abstractmethod
    def launch(self, spec: ServerSpec, folder: Path, *, host: str, port: int) -> Launch:
        """Holds no secret: the deployer puts the key in `key_variable`."""

    @abstractmethod
    def quantizer(self, info: ModelInfo, method: str, source: Path, target: Path) -> Launch | None:
        """What writes the quantized model into `target`; None if the server does it on loading."""


def child_environment(launch: Launch) -> dict[str, str]:
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name in INHERITED or name.startswith(INHERITED_PREFIXES)
    }
    # The worker's single heap would make an engine's threads queue for memory.
    inherited.pop("MALLOC_ARENA_MAX", None)
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1", "DO_NOT_TRACK": "1"}
    return inherited | offline | {"PYTHONUNBUFFERED": "1"} | launch.environment
