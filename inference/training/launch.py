"""What a job needs, and the command that runs it. The site imports this, so no torch."""

import sys

from inference.artifacts.inspection.source_tables import auto_classes
from inference.artifacts.model_info import ModelInfo
from inference.engines.base import Launch
from inference.engines.capacity import Demand
from inference.engines.transformers.launch import (
    CLASSIFIERS,
    GPU_PROCESS_BYTES,
    TEXT_GENERATORS,
    import_path,
)
from inference.errors import PermanentError
from inference.training.job import Job, Kind, Options
from inference.training.plan import (
    LORA_RANK,
    MOST_PARAMETERS_KEEPING_ACTIVATIONS,
    TOKENS_AT_ONCE,
    trains_whole,
)

PROCESS_BYTES = 1_000_000_000  # Python, torch, TRL and the pairs.
LARGE_VOCABULARY = 150_000


def check_base(kind: Kind, info: ModelInfo) -> None:
    if info.gguf_file or info.quantized_as:
        raise PermanentError("Quantized weights cannot be trained; choose an unquantized base.")
    if kind == "dpo" and not (info.task == "generate" and info.has_chat_template):
        raise PermanentError("DPO needs a chat model; choose a base that has a chat template.")
    known = auto_classes(CLASSIFIERS if kind == "reward" else TEXT_GENERATORS)
    if info.model_type and info.model_type not in known:
        what = "a reward model" if kind == "reward" else "an adapter"
        raise PermanentError(
            f"A {info.model_type} model cannot be trained as {what}; choose another base."
        )


def demand(kind: Kind, info: ModelInfo, options: Options, *, on_gpu: bool) -> Demand:
    parameters = info.num_parameters
    if trains_whole(kind, parameters):
        weights, trained = 0, parameters
    else:
        weights = parameters * (2 if on_gpu else 4)
        trained = LORA_RANK * info.lora_parameters_per_rank
    # In 32 bits: the weight, its gradient, Adam's two moments, and room for a step's copies.
    model = weights + 24 * trained
    # A transformer has about 12·layers·width² parameters, and 100 times more width than layers.
    width = (100 * parameters / 12) ** (1 / 3)
    layers = parameters / (12 * width**2)
    kept_layers = layers if parameters <= MOST_PARAMETERS_KEEPING_ACTIVATIONS else 2 + layers / 20
    per_token = 200 * width * kept_layers + (8 * LARGE_VOCABULARY if kind == "dpo" else 0)
    model += round(per_token * max(TOKENS_AT_ONCE, 2 * options.max_tokens))
    if on_gpu:
        return Demand(GPU_PROCESS_BYTES + PROCESS_BYTES, gpu_bytes=model)
    return Demand(PROCESS_BYTES + model)


def launch(job: Job, *, parent_pid: int | None = None) -> Launch:
    """With `parent_pid`, the process ends as soon as that one has."""
    arguments = [str(job.folder), *(["--parent", str(parent_pid)] if parent_pid else [])]
    return Launch([sys.executable, "-P", "-m", "inference.training"], arguments, import_path())
