"""Starts Ringside's own server. The site imports this module, so it must not import torch."""

import os
import sys
import sysconfig
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path
from typing import ClassVar

import inference
from inference.artifacts.inspection.adapters import AdapterInfo
from inference.artifacts.inspection.source_tables import auto_classes, widened_methods
from inference.artifacts.model_info import ModelInfo
from inference.engines.base import Engine, Launch, ServerSpec
from inference.engines.capacity import Demand

MODULE = "inference.engines.transformers"
PROCESS_BYTES = 500_000_000  # Python, torch and transformers, before any weights.
GPU_PROCESS_BYTES = 2_000_000_000
INT8_METHOD = "ringside_int8"
TEXT_GENERATORS = "MODEL_FOR_CAUSAL_LM_MAPPING_NAMES"
IMAGE_READERS = "MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES"
CLASSIFIERS = "MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING_NAMES"


class TransformersEngine(Engine):
    name = "transformers"
    key_variable = "RINGSIDE_ENGINE_KEY"
    # Embeddings are not quantized, hence more than 8.
    bits_per_weight: ClassVar = {"int8": 10.0}
    image_program: ClassVar = ["python", "-P", "-m", MODULE]

    def missing(self) -> None:
        """It is installed with Ringside."""

    def obstacle(self, info: ModelInfo) -> str | None:
        if info.gguf_file:
            return "serves no GGUF file"
        # What 0.1.0 described has no model_type.
        if info.model_type and not _has_class(info):
            return f"does not know {info.architecture}, of the model_type {info.model_type}"
        if info.quantized_as and info.quantized_as not in {INT8_METHOD, *widened_methods()}:
            return f"cannot load weights quantized with {info.quantized_as}"
        if lacking := [package for package in info.needs_packages if not find_spec(package)]:
            return f"needs the package {lacking[0]} for this model, and lacks it"
        return None

    def abilities(self) -> str:
        generators = auto_classes(TEXT_GENERATORS) | auto_classes(IMAGE_READERS)
        return (
            f"{len(generators)} kinds of generator, with adapters, and"
            f" {len(auto_classes(CLASSIFIERS))} of classifier; weights quantized as"
            f" {', '.join(sorted(widened_methods()))} are widened as they load"
        )

    def supports_gpu(self) -> bool:
        library = Path(str(distribution("torch").locate_file("torch/lib/libtorch_cuda.so")))
        return library.exists()

    def demand(self, info: ModelInfo, quantization: str | None, *, on_gpu: bool) -> Demand:
        # A processor without native bfloat16 computes in float32.
        value_bytes = 2 if on_gpu else 4
        weights = info.num_parameters * value_bytes
        if quantization or info.quantized_as == INT8_METHOD:  # Other formats are widened.
            weights = self.weights_bytes(info, quantization)
        model = weights + self.cache_bytes(info) * value_bytes // 2
        if on_gpu:
            return Demand(GPU_PROCESS_BYTES, gpu_bytes=model)
        return Demand(PROCESS_BYTES + model)

    def takes_adapters(self, info: ModelInfo) -> bool:
        return info.task == "generate"

    def adapter_demand(self, adapter: AdapterInfo, *, on_gpu: bool) -> Demand:
        if on_gpu:
            return Demand(0, gpu_bytes=2 * adapter.num_parameters)
        return Demand(4 * adapter.num_parameters)

    def adapter_uploads(self, folder: Path, plugins: Path) -> Launch:
        return Launch([], ["--adapter-uploads", str(folder)])

    def launch(self, spec: ServerSpec, folder: Path, *, host: str, port: int) -> Launch:
        arguments = ["--model", str(folder), "--served-model-name", spec.name]
        arguments += ["--host", host, "--port", str(port), "--task", spec.info.task]
        arguments += ["--max-model-len", str(self.context_tokens(spec.info))]
        if self.takes_adapters(spec.info):
            arguments += ["--enable-lora"]
        if spec.threads:
            arguments += ["--threads", str(spec.threads)]
        return Launch([sys.executable, "-P", "-m", MODULE], arguments, import_path())

    def quantizer(self, info: ModelInfo, method: str, source: Path, target: Path) -> Launch:
        program = [sys.executable, "-P", "-m", f"{MODULE}.quantize"]
        return Launch(program, [str(source), str(target), "--method", method], import_path())


def _has_class(info: ModelInfo) -> bool:
    if info.task == "classify":
        return info.model_type in auto_classes(CLASSIFIERS)
    # One without a chat template writes captions, and nothing without an image.
    chats = info.has_chat_template and info.model_type in auto_classes(IMAGE_READERS)
    return chats or info.model_type in auto_classes(TEXT_GENERATORS)


def import_path() -> dict[str, str]:
    """Lets a child find this package when it runs from a checkout."""
    root = Path(inference.__file__).resolve().parent.parent
    if root == Path(sysconfig.get_path("purelib")).resolve():
        return {}
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(root), os.environ.get("PYTHONPATH")]))}
