from typing import Any, Literal

from pydantic import BaseModel

Task = Literal["generate", "classify"]


class ModelInfo(BaseModel, frozen=True):
    """What a model's own files say about it."""

    architecture: str
    task: Task
    num_parameters: int
    weights_bytes: int
    context_length: int | None
    has_chat_template: bool
    kv_bytes_per_token: int  # With 16-bit keys and values.
    attention_heads: int
    labels: tuple[str, ...] = ()  # Of a classifier, in the order of its logits.
    quantized_as: str | None = None  # How the weights were already quantized, if they were.
    gguf_file: str | None = None
    # The size of an adapter of rank 1 on all of its linear layers.
    lora_parameters_per_rank: int = 0
    model_type: str | None = None  # transformers' name for the family.
    has_experts: bool = False
    reads_images: bool = False  # It has an image encoder, and the files that prepare its input.
    needs_packages: tuple[str, ...] = ()  # For transformers to load it.
    tool_format: str | None = None  # This and the next are names from `reply_formats`.
    reasoning_format: str | None = None

    @property
    def model_size(self) -> str:
        return format_parameters(self.num_parameters)


def format_parameters(count: int) -> str:
    """22247282688 is 22B, and 134515008 is 135M. Under ten units a decimal stays: 1.7B."""
    for unit, scale in (("T", 10**12), ("B", 10**9), ("M", 10**6), ("K", 10**3)):
        if count >= 0.9995 * scale:
            value = count / scale
            return f"{round(value, 1 if value < 10 else 0):g}{unit}"
    return str(count)


def first_count(values: dict[str, Any], *keys: str) -> int:
    """The first of these settings that is a positive integer, or 0. Of a list, its largest."""
    for key in keys:
        value = values.get(key)
        counts = value if isinstance(value, list) else [value]
        if found := [count for count in counts if type(count) is int and 0 < count < 2**40]:
            return max(found)
    return 0
