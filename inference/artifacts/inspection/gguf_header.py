"""Describes a GGUF model from its header.

The `gguf` package's reader needs the whole file on disk and trusts the counts in it.
"""

import math
import struct
from typing import Any

from gguf.constants import GGML_QUANT_SIZES, LlamaFileType

from inference.artifacts.model_info import ModelInfo, first_count
from inference.artifacts.source import Origin, Source, SourceFile, read
from inference.errors import PermanentError

SCALARS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
STRING, ARRAY = 8, 9
READ_BYTES = 4 << 20
MAX_HEADER_BYTES = 64 << 20
MAX_ITEMS = 2_000_000
MAX_TENSORS = 100_000
FILE_TYPES = {kind.value: kind.name.split("_", 1)[-1] for kind in LlamaFileType}


def describe_gguf(source: Source, origin: Origin) -> ModelInfo:
    parts = [_Header(origin, file).parse() for file in source.files]
    metadata = parts[0][0]
    architecture = str(metadata.get("general.architecture", "unknown"))[:100]
    own = {key.removeprefix(f"{architecture}."): value for key, value in metadata.items()}
    layers = first_count(own, "block_count")
    if not layers or own.get("attention.causal") is False or "tokenizer.ggml.tokens" not in own:
        raise PermanentError(
            f"{source.gguf_file} is not a text generator; set gguf_file to a chat model's file."
        )
    heads = first_count(own, "attention.head_count") or 1
    kv_heads = first_count(own, "attention.head_count_kv") or heads
    width = first_count(own, "attention.key_length")
    width = width or first_count(own, "embedding_length") // heads
    file_type = FILE_TYPES.get(first_count(own, "general.file_type"), "unknown")
    return ModelInfo(
        architecture=architecture,
        task="generate",
        num_parameters=sum(count for _, count in parts),
        weights_bytes=source.size,
        context_length=first_count(own, "context_length") or None,
        has_chat_template=bool(own.get("tokenizer.chat_template")),
        kv_bytes_per_token=2 * 2 * layers * kv_heads * width,
        attention_heads=heads,
        quantized_as=None if file_type in ("F32", "F16", "BF16") else file_type,
        gguf_file=source.gguf_file,
    )


class _Header:
    def __init__(self, origin: Origin, file: SourceFile) -> None:
        self._origin = origin
        self._file = file
        self._buffer = b""
        self._position = 0

    def parse(self) -> tuple[dict[str, Any], int]:
        """The file's metadata and its number of parameters."""
        try:
            self._require(self._take(4) == b"GGUF" and self._number("I") in (2, 3))
            tensor_count, key_count = self._count("Q", MAX_TENSORS), self._count("Q", MAX_TENSORS)
            metadata = {self._string(): self._value(self._number("I")) for _ in range(key_count)}
            tensors = [self._tensor() for _ in range(tensor_count)]
            data_bytes = max((end for _, end in tensors), default=0)
            self._require(self._position + data_bytes <= self._file.size)
        except (ValueError, KeyError, RecursionError):
            raise PermanentError(
                f"{self._file.name} is damaged, incomplete or not a GGUF file; upload it again."
            ) from None
        return metadata, sum(count for count, _ in tensors)

    def _tensor(self) -> tuple[int, int]:
        """A tensor's number of values, and where its data ends."""
        self._string()
        count = math.prod([self._number("Q") for _ in range(self._count("I", 4))])
        # A type newer than the `gguf` package is left for llama.cpp to judge.
        block_values, block_bytes = GGML_QUANT_SIZES.get(self._number("I"), (1, 0))
        self._require(count <= 8 * self._file.size)
        return count, self._number("Q") + count // block_values * block_bytes

    def _value(self, kind: int) -> Any:
        if kind == STRING:
            return self._string()
        if kind == ARRAY:
            item_kind = self._number("I")
            return [self._value(item_kind) for _ in range(self._count("Q", MAX_ITEMS))]
        return self._number(SCALARS[kind])

    def _string(self) -> str:
        return self._take(self._number("Q")).decode(errors="replace")

    def _count(self, code: str, limit: int) -> int:
        count = self._number(code)
        self._require(count <= limit)
        return count

    def _number(self, code: str) -> Any:
        return struct.unpack(f"<{code}", self._take(struct.calcsize(f"<{code}")))[0]

    def _take(self, length: int) -> bytes:
        start, self._position = self._position, self._position + length
        if self._position > len(self._buffer):
            self._require(self._position <= min(self._file.size, MAX_HEADER_BYTES))
            self._buffer += read(self._origin, self._file, len(self._buffer), length + READ_BYTES)
        return self._buffer[start : self._position]

    @staticmethod
    def _require(condition: bool) -> None:
        if not condition:
            raise ValueError("not a sound GGUF header")
