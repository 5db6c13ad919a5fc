"""Checks a LoRA adapter, as PEFT saves it, against its base. Only headers are read.

An adapter shares a server with other people's models, and vLLM pads a matrix that is too small
without a word. So every engine gets only what has passed these checks.
"""

import math
import re
from collections import defaultdict
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from inference.artifacts.folder import is_folder
from inference.artifacts.inspection.pretrained import chat_template_of, read_header, read_tensors
from inference.artifacts.resolve import open_origin, read_json
from inference.artifacts.source import ADAPTER_CONFIG, ADAPTER_WEIGHTS, Source
from inference.errors import PermanentError

MAX_RANK = 64  # vLLM sets memory aside for this rank as it starts.
MAX_PATTERNS = 250  # More would not stay in Python's cache of compiled expressions.
MERGE = "merge it into its base and submit the result"
# With any of these settings, an adapter does more than add B·A to some linear layers.
VARIANTS = (
    *("use_dora", "use_qalora", "use_bdlora", "lora_bias", "alora_invocation_tokens"),
    *("modules_to_save", "trainable_token_indices", "target_parameters", "layer_replication"),
    *("arrow_config", "kasa_config"),
)
# The others, such as PiSSA, change the base's own weights.
PLAIN_INITS = ("true", "false", "gaussian", "eva", "orthogonal", "mica", "lora_ga")
MATRIX = re.compile(r"base_model\.model\.([\w.]{1,200})\.lora_([AB])\.weight")
IN_BLOCK = re.compile(r"\.\d+\.")
# PEFT adapts an image encoder's layers too if their names match. Text never passes through them.
BESIDE_TEXT = re.compile(r"vision|visual|audio|multi_modal")
# Where a model with an image encoder has its blocks depends on the class that loaded it.
WRAPPED, BARE = "model.language_model.layers.", "model.layers."
BLOCKS = (WRAPPED, BARE, "language_model.model.layers.")

Rank = Annotated[int, Field(gt=0, strict=True)]
Alpha = Annotated[float, Field(allow_inf_nan=False, strict=True, ge=-1e6, le=1e6)]
# Engines run these as regular expressions, and a clever one would stall the shared server.
LayerName = Annotated[str, Field(pattern=r"^\^?(\w|\\?\.){1,200}$")]


class AdapterConfig(BaseModel, frozen=True):
    base_model_name_or_path: str = Field(min_length=1, max_length=1000, pattern=r"^\P{Cc}+$")
    revision: str | None = Field(None, max_length=200, pattern=r"^\P{Cc}*$")
    r: Rank
    lora_alpha: Alpha
    target_modules: list[str] | str
    rank_pattern: Annotated[dict[LayerName, Rank], Field(max_length=MAX_PATTERNS)] | None = None
    alpha_pattern: Annotated[dict[LayerName, Alpha], Field(max_length=MAX_PATTERNS)] | None = None
    fan_in_fan_out: bool = False

    def rank_of(self, layer: str) -> int:
        """As in PEFT, the first pattern that ends the layer's name wins."""
        ranks = (self.rank_pattern or {}).items()
        return next((r for key, r in ranks if re.match(rf"(.*\.)?({key})$", layer)), self.r)

    @property
    def highest_rank(self) -> int:
        return max([self.r, *(self.rank_pattern or {}).values()])


class AdapterInfo(BaseModel, frozen=True):
    rank: int
    num_parameters: int
    has_own_chat_template: bool  # One that differs from its base's.
    # Trained on another class of the model than its base's, as on the text model alone.
    has_foreign_names: bool = False


def read_adapter_config(source: Source, *, token: str | None = None) -> AdapterConfig:
    config = parse_adapter_config(read_json(open_origin(source, token), source[ADAPTER_CONFIG]))
    # Whoever wrote a hub repo must not choose which of the server's folders is read.
    if is_folder(config.base_model_name_or_path) and not is_folder(source.repo):
        raise PermanentError(
            "The adapter's base is a folder on its author's machine; set base_model_name_or_path"
            f" in {ADAPTER_CONFIG} to a hub repo."
        )
    return config


def parse_adapter_config(settings: dict[str, Any]) -> AdapterConfig:
    if settings.get("peft_type") != "LORA":
        raise PermanentError(
            f"Only LoRA is served, and the adapter's peft_type is not LORA; {MERGE}."
        )
    if settings.get("task_type") not in (None, "CAUSAL_LM"):
        raise PermanentError(f"The adapter was not trained to generate text; {MERGE}.")
    unserved = [name for name in VARIANTS if settings.get(name)]
    if settings.get("bias", "none") != "none":
        unserved.append("bias")
    if str(settings.get("init_lora_weights", True)).lower() not in PLAIN_INITS:
        unserved.append("init_lora_weights")
    if unserved:
        raise PermanentError(f"The adapter's {unserved[0]} cannot share a base; {MERGE}.")
    try:
        config = AdapterConfig.model_validate(settings)
    except ValidationError as error:
        name = error.errors()[0]["loc"][0]
        raise PermanentError(f"{ADAPTER_CONFIG} has no valid {name}; fix that file.") from None
    if config.highest_rank > MAX_RANK:
        raise PermanentError(
            f"The adapter's rank is {config.highest_rank}, and at most {MAX_RANK} is served;"
            f" {MERGE}."
        )
    return config


def inspect_adapter(source: Source, base: Source, *, token: str | None = None) -> AdapterInfo:
    origin, base_origin = open_origin(source, token), open_origin(base, token)
    config = read_adapter_config(source, token=token)
    layers = _adapted_layers(read_header(origin, source[ADAPTER_WEIGHTS]))
    usual = WRAPPED if read_json(base_origin, base["config.json"]).get("vision_config") else BARE
    base_layers = defaultdict(list)
    for name, tensor in read_tensors(base, base_origin):
        layer, _, kind = name.rpartition(".")
        base_layers[layer].append((kind, tensor))
    for layer, shapes in layers.items():
        _check_layer(layer, shapes, config, base_layers)
    template = chat_template_of(source, origin)
    return AdapterInfo(
        rank=config.highest_rank,
        num_parameters=sum(math.prod(each) for pair in layers.values() for each in pair.values()),
        has_own_chat_template=bool(template) and template != chat_template_of(base, base_origin),
        has_foreign_names=any(
            layer.startswith(BLOCKS) and not layer.startswith(usual) and layer not in base_layers
            for layer in layers
        ),
    )


def _adapted_layers(tensors: dict[str, Any]) -> dict[str, dict[str, list[int]]]:
    """For each layer, the shapes of its A and its B."""
    layers: dict[str, dict[str, list[int]]] = defaultdict(dict)
    for name, tensor in tensors.items():
        found = MATRIX.fullmatch(name)
        if found and BESIDE_TEXT.search(found[1]):
            continue
        if not found or not IN_BLOCK.search(found[1]) or ".experts" in name:
            raise PermanentError(
                f"The adapter holds {name[:200]!r}, and only LoRA on attention and dense"
                f" feed-forward layers can share a base; {MERGE}."
            )
        if tensor["dtype"] not in ("F32", "F16", "BF16"):
            raise PermanentError(
                f"The adapter's {found[1]} is not in 16-bit or 32-bit floats; save it again."
            )
        layers[found[1]][found[2]] = tensor["shape"]
    if not layers:
        raise PermanentError(f"The adapter changes no layer that text passes through; {MERGE}.")
    return layers


def _check_layer(
    layer: str,
    shapes: dict[str, list[int]],
    config: AdapterConfig,
    base_layers: dict[str, list[tuple[str, Any]]],
) -> None:
    down, up, rank = shapes.get("A", []), shapes.get("B", []), config.rank_of(layer)
    if len(down) != 2 or len(up) != 2 or down[0] != rank or up[1] != rank:
        raise PermanentError(
            f"The adapter's {layer} is not a pair of matrices of rank {rank}, as {ADAPTER_CONFIG}"
            " says; save it again."
        )
    outputs, inputs = up[0], down[1]
    shape = [inputs, outputs] if config.fan_in_fan_out else [outputs, inputs]
    names = {*spellings(layer), layer.removeprefix("transformer.")}
    candidates = [each for name in names for each in base_layers.get(name, ())]
    advice = f"check base_model_name_or_path in {ADAPTER_CONFIG}"
    if not candidates:
        raise PermanentError(f"The base has no layer {layer}; {advice}.")
    if not any(_holds(kind, tensor, shape) for kind, tensor in candidates):
        raise PermanentError(
            f"The adapter's {layer} is {outputs}×{inputs}, which is not that layer's shape in the"
            f" base; {advice}."
        )


def spellings(layer: str) -> list[str]:
    """The names that this layer may have in a checkpoint, or in a loaded model."""
    rests = [layer.removeprefix(start) for start in BLOCKS if layer.startswith(start)]
    return [start + rests[0] for start in BLOCKS] if rests else [layer]


def _holds(kind: str, tensor: dict[str, Any], shape: list[int]) -> bool:
    """Whether a tensor of the base is a matrix of this shape, however its values are packed."""
    outputs, inputs = shape
    if kind in ("qweight", "weight_packed"):  # GPTQ's, AWQ's and compressed-tensors' layouts.
        return any(
            tensor["shape"] in ([inputs / n, outputs], [inputs, outputs / n], [outputs, inputs / n])
            for n in (2, 4, 8, 16)
        )
    if kind == "weight" and tensor["shape"][1:] == [1]:  # bitsandbytes' two values in a byte.
        return bool(tensor["shape"][0] * 2 == outputs * inputs)
    return kind in ("weight", "weight_int8") and tensor["shape"] == shape
