"""Attention over many requests packed into one row, plugged into transformers' interface.

The model sees a single unpadded row of tokens and no cache. Each request keeps its keys and values
in one `KeyValues`: the prompt once, then the tokens of all its candidates in the order they were
made. A mask lets a candidate see the prompt and its own tokens, so N candidates read one prompt.
"""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

NAME = "ringside_packed"
PROMPT = -1  # The owner of slots that every candidate sees.
SPARE_SLOTS = 96


class KeyValues:
    """For each layer, keys and values of shape [1, key heads, slots, head size]."""

    def __init__(self, expected_slots: int) -> None:
        self.layers: list[tuple[torch.Tensor, torch.Tensor]] = []
        self.owners = torch.empty(0, dtype=torch.long)
        self.positions = torch.empty(0, dtype=torch.long)
        self._capacity = expected_slots + SPARE_SLOTS

    def __len__(self) -> int:
        return len(self.owners)

    @property
    def size_bytes(self) -> int:
        return sum(keys.nbytes + values.nbytes for keys, values in self.layers)

    def start_from(self, other: "KeyValues", length: int) -> None:
        self.layers = [self._with_room(layer, length) for layer in other.layers]
        self.owners = torch.full((length,), PROMPT)
        self.positions = torch.arange(length)

    def claim(self, owners: list[int], positions: list[int]) -> None:
        """Adds the slots that `write` fills, layer by layer, during the next forward pass."""
        used = len(self)
        if used + len(owners) > self._capacity:
            self._capacity = (used + len(owners)) * 5 // 4 + SPARE_SLOTS
            for index, layer in enumerate(self.layers):
                self.layers[index] = self._with_room(layer, used)
        self.owners = torch.cat([self.owners, torch.tensor(owners)])
        self.positions = torch.cat([self.positions, torch.tensor(positions)])

    def write(
        self, layer: int, key: torch.Tensor, value: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        if layer == len(self.layers):
            self.layers.append(self._with_room((key, value), 0))
        keys, values = self.layers[layer]
        used, count = self.owners.shape[0], key.shape[2]
        keys.narrow(2, used - count, count).copy_(key)
        values.narrow(2, used - count, count).copy_(value)
        return keys.narrow(2, 0, used), values.narrow(2, 0, used)

    def visible(self, count: int, window: int | None) -> torch.Tensor:
        """[count, slots]: what each of the newest `count` slots may attend to."""
        distance = self.positions[-count:, None] - self.positions
        related = (self.owners == PROMPT) | (self.owners == self.owners[-count:, None])
        visible = related & (distance >= 0)
        return visible & (distance < window) if window else visible

    def _with_room(
        self, layer: tuple[torch.Tensor, torch.Tensor], keep: int
    ) -> tuple[torch.Tensor, torch.Tensor]:
        keys, values = (
            old.new_empty(1, old.shape[1], self._capacity, old.shape[3]) for old in layer
        )
        keys[:, :, :keep] = layer[0][:, :, :keep]
        values[:, :, :keep] = layer[1][:, :, :keep]
        return keys, values


@dataclass
class Segment:
    """One request's `count` tokens in the packed row."""

    store: KeyValues
    count: int
    _masks: dict[tuple[int | None, int], torch.Tensor | None] = field(default_factory=dict)

    def mask(self, window: int | None, groups: int, query: torch.Tensor) -> torch.Tensor | None:
        """An additive mask, built once for all layers. None when everything is visible."""
        if (window, groups) not in self._masks:
            hidden = ~self.store.visible(self.count, window).repeat(groups, 1)
            mask = None
            if hidden.any():
                mask = query.new_zeros(hidden.shape).masked_fill_(
                    hidden.to(query.device), -torch.inf
                )
            self._masks[window, groups] = mask
        return self._masks[window, groups]


@dataclass
class PackedRow:
    segments: list[Segment]
    # The sliding window of each attention call so far. Its length numbers the next layer.
    windows: list[int | None] = field(default_factory=list)


def packed_attention(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    *,
    packed_row: PackedRow,
    scaling: float | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    """Takes [1, heads, tokens, head size] and returns [1, tokens, heads, head size]."""
    if attention_mask is not None or any(
        options.get(name) is not None for name in ("s_aux", "position_bias")
    ):
        raise NotImplementedError("its attention has sinks, a bias or a mask of its own")
    layer = len(packed_row.windows)
    packed_row.windows.append(sliding_window)
    heads, key_heads, size = query.shape[1], key.shape[1], query.shape[3]
    counts = [segment.count for segment in packed_row.segments]
    parts = (states.split_with_sizes(counts, 2) for states in (query, key, value))
    outputs = []
    for segment, queries, new_keys, new_values in zip(packed_row.segments, *parts, strict=True):
        keys, values = segment.store.write(layer, new_keys, new_values)
        mask = segment.mask(sliding_window, heads // key_heads, query)
        # Heads that share keys become extra rows, so the keys are read once and never repeated.
        queries = queries.reshape(1, key_heads, -1, size)
        if softcap:
            output = _capped_attention(queries, keys, values, mask, scaling or size**-0.5, softcap)
        else:
            output = scaled_dot_product_attention(queries, keys, values, mask, scale=scaling)
        outputs.append(output.reshape(1, heads, segment.count, -1))
    joined = outputs[0] if len(outputs) == 1 else torch.cat(outputs, 2)
    return joined.transpose(1, 2).contiguous(), None


def _capped_attention(
    queries: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    mask: torch.Tensor | None,
    scaling: float,
    softcap: float,
) -> torch.Tensor:
    scores = torch.tanh(queries @ keys.mT * (scaling / softcap)) * softcap
    if mask is not None:
        scores += mask
    return scores.softmax(-1, dtype=torch.float32).to(values.dtype) @ values


AttentionInterface.register(NAME, packed_attention)
