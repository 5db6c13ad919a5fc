"""LoRA adapters beside one base, whose own weights never change.

PEFT reads an adapter, but its layers choose one for each row of a batch, and they cannot wrap our
packed or int8 layers. Here all requests lie in one row, so hooks add each adapter's B·A to its own
tokens.
"""

import json
import math
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from pathlib import Path

import torch
from torch import nn
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D

from inference.artifacts.inspection.adapters import (
    BESIDE_TEXT,
    MATRIX,
    parse_adapter_config,
    spellings,
)
from inference.artifacts.source import ADAPTER_CONFIG, ADAPTER_WEIGHTS
from inference.engines.transformers.errors import UnusableModel, first_line


@dataclass(frozen=True)
class Update:
    down: torch.Tensor  # [inputs, rank]
    up: torch.Tensor  # [rank, outputs]
    scale: float


@dataclass(frozen=True, eq=False)
class Adapter:
    updates: dict[nn.Module, Update]
    # New for each load, so that a name that is used again finds nothing in the prefix cache.
    id: str = field(default_factory=lambda: uuid.uuid4().hex)


def load_adapter(model: PreTrainedModel, folder: Path) -> Adapter:
    """Leaves the model as it is, so it may run while the model does."""
    # Without this file PEFT would look for a pickle.
    if not (folder / ADAPTER_WEIGHTS).is_file():
        raise UnusableModel(f"The adapter has no {ADAPTER_WEIGHTS}, and pickles are never loaded.")
    try:
        return Adapter(dict(_read_updates(model, folder)))
    except UnusableModel:
        raise
    except Exception as error:  # Whatever is wrong with it, the server goes on.
        reason = first_line(error).replace(f"{folder}/", "")
        raise UnusableModel(f"The adapter could not be read: {reason}.") from error


def _read_updates(model: PreTrainedModel, folder: Path) -> Iterator[tuple[nn.Module, Update]]:
    # Imported here, so that a server without adapters is spared the time and the memory.
    from peft import LoraConfig, load_peft_weights
    from peft.utils.other import get_pattern_key

    checked = parse_adapter_config(json.loads((folder / ADAPTER_CONFIG).read_bytes()))
    config = LoraConfig.from_pretrained(str(folder))
    alphas = checked.alpha_pattern or {}
    # A processor multiplies matrices this small faster in float32, as PEFT does too.
    dtype = torch.float32 if model.device.type == "cpu" else model.dtype
    pairs: dict[str, dict[str, torch.Tensor]] = defaultdict(dict)
    for key, tensor in load_peft_weights(str(folder), device="cpu").items():
        if not (found := MATRIX.fullmatch(key)):
            raise UnusableModel(f"The adapter holds {key[:200]!r}, which is not a LoRA matrix.")
        if not BESIDE_TEXT.search(found[1]):
            pairs[found[1]][found[2]] = tensor
    for name, pair in pairs.items():
        layer, inputs, outputs = _linear_layer(model, name)
        rank = checked.rank_of(name)
        if {k: v.shape for k, v in pair.items()} != {"A": (rank, inputs), "B": (outputs, rank)}:
            raise UnusableModel(f"The adapter's {name} does not have that layer's shape.")
        # Copies, since the file's own pages would stay mapped for as long as one is in use.
        down, up = (pair[key].T.to(model.device, dtype, copy=True) for key in "AB")
        if not (down.isfinite().all() and up.isfinite().all()):
            raise UnusableModel(f"The adapter's {name} holds values that are not numbers.")
        alpha = alphas.get(get_pattern_key(list(alphas), name), config.lora_alpha)
        yield layer, Update(down, up, alpha / (math.sqrt(rank) if config.use_rslora else rank))


def _linear_layer(model: PreTrainedModel, name: str) -> tuple[nn.Module, int, int]:
    """The layer, and its numbers of inputs and outputs."""
    for spelling in spellings(name):
        with suppress(AttributeError):
            layer = model.get_submodule(spelling)
            break
    else:
        raise UnusableModel(f"The base has no layer {name}.")
    if isinstance(layer, Conv1D):
        return layer, layer.nx, layer.nf
    # The head sees only some of a step's tokens.
    if not hasattr(layer, "in_features") or layer is model.get_output_embeddings():
        raise UnusableModel(f"The adapter's {name} is not a linear layer of one of the blocks.")
    return layer, layer.in_features, layer.out_features


@contextmanager
def adapted(stretches: Iterable[tuple[Adapter | None, int]]) -> Iterator[None]:
    """For a forward pass over one row: each stretch's adapter, and its number of tokens."""
    spans: dict[nn.Module, list[tuple[slice, Update]]] = defaultdict(list)
    end = 0
    for adapter, neighbours in groupby(stretches, key=lambda stretch: stretch[0]):
        start, end = end, end + sum(count for _, count in neighbours)
        for layer, update in adapter.updates.items() if adapter else ():
            spans[layer].append((slice(start, end), update))
    with ExitStack() as hooks:
        for layer, updates in spans.items():
            hooks.enter_context(layer.register_forward_hook(partial(_add_updates, updates)))
        yield


def _add_updates(
    updates: list[tuple[slice, Update]],
    layer: nn.Module,
    arguments: tuple[torch.Tensor, ...],
    result: torch.Tensor,
) -> torch.Tensor:
    inputs = arguments[0].flatten(0, -2).to(updates[0][1].down.dtype)
    outputs = result.flatten(0, -2)
    for tokens, update in updates:
        outputs[tokens].add_(inputs[tokens] @ update.down @ update.up, alpha=update.scale)
    return outputs.view(result.shape)
