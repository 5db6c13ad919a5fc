"""Reads a model from a folder on this machine, and never writes to it."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from inference.artifacts.source import SourceFile
from inference.errors import PermanentError

CHUNK_BYTES = 1 << 20


def is_folder(repo: str) -> bool:
    """Told by spelling alone, so that a hub name never means a folder that happens to exist."""
    return repo.startswith(("/", "~", "./", "../"))


class ModelFolder:
    def __init__(self, path: str) -> None:
        try:
            self.path = Path(path).expanduser().resolve(strict=True)
            next(self.path.iterdir(), None)
        except (OSError, RuntimeError, ValueError):
            raise PermanentError(
                f"{path!r} is not a readable folder on the server; give the model's folder."
            ) from None

    def names(self, gguf_file: str | None) -> list[str]:
        paths = self.path.rglob("*.gguf") if gguf_file else self.path.iterdir()
        return [path.relative_to(self.path).as_posix() for path in paths if path.is_file()]

    def revision(self, names: Iterable[str]) -> str:
        """Changes when a file does, without reading the weights."""
        stats = [(name, self._stat(name)) for name in sorted(names)]
        return hashlib.sha256(repr(stats).encode()).hexdigest()[:40]

    def describe(self, name: str) -> SourceFile:
        return SourceFile(name=name, size=self._stat(name)[0])

    def stream(self, name: str, start: int, stop: int) -> Iterator[bytes]:
        try:
            with (self.path / name).open("rb") as file:
                file.seek(start)
                while chunk := file.read(min(CHUNK_BYTES, stop - file.tell())):
                    yield chunk
        except OSError as error:
            raise self._unreadable(name, error) from None

    def cached(self, file: SourceFile) -> None:
        """A link would change when its owner saves the next checkpoint over this one."""

    def _stat(self, name: str) -> tuple[int, int]:
        try:
            stat = (self.path / name).stat()
        except OSError as error:
            raise self._unreadable(name, error) from None
        return stat.st_size, stat.st_mtime_ns

    def _unreadable(self, name: str, error: OSError) -> PermanentError:
        return PermanentError(
            f"{name} cannot be read ({error.strerror}); fix that and submit again."
        )
