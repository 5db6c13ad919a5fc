"""What a submission's files are, wherever they come from."""

import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol

from pydantic import BaseModel

ADAPTER_CONFIG = "adapter_config.json"
ADAPTER_WEIGHTS = "adapter_model.safetensors"

# Called with the bytes done and the bytes in all, many times a second.
Progress = Callable[[int, int], None]


def no_progress(done: int, total: int) -> None:
    """The default for callers that show none."""


class SourceFile(BaseModel, frozen=True):
    name: str
    size: int
    sha256: str | None = None


class Source(BaseModel, frozen=True):
    """A repo at one commit, or a folder in one state, and those of its files that are needed."""

    repo: str
    revision: str
    files: tuple[SourceFile, ...]
    gguf_file: str | None = None

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def is_adapter(self) -> bool:
        return ADAPTER_CONFIG in self

    def __contains__(self, name: str) -> bool:
        return any(file.name == name for file in self.files)

    def __getitem__(self, name: str) -> SourceFile:
        return {file.name: file for file in self.files}[name]

    def artifact_key(self, variant: str | None = None) -> str:
        """Names the stored files. Submissions with equal keys can share them.

        `variant` stands for a model's quantization, or for an adapter's base.
        """
        parts = (self.repo, self.revision, self.gguf_file, variant or None)
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


class Origin(Protocol):
    """A hub repo or a folder, at one revision."""

    def describe(self, name: str) -> SourceFile: ...

    def stream(self, name: str, start: int, stop: int) -> Iterator[bytes]: ...

    def cached(self, file: SourceFile) -> Path | None:
        """A copy on this machine that never changes, so that it can be linked."""


def read(origin: Origin, file: SourceFile, start: int, length: int) -> bytes:
    """Up to `length` bytes; fewer at the end of the file."""
    stop = min(start + length, file.size)
    return b"".join(origin.stream(file.name, start, stop)) if start < stop else b""
