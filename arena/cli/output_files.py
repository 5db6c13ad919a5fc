"""Writing the file that a command was asked for."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from arena.cli.errors import BadInput
from arena.cli.terminal import one_line


@contextmanager
def open_output(path: Path | None, *, mode: int = 0o666) -> Iterator[IO[bytes]]:
    """No path, or `-`, is stdout. A write that is cut short leaves an earlier file as it was."""
    if path is None or path == Path("-"):
        yield sys.stdout.buffer
        return
    try:
        is_device = path.exists() and not path.is_file()
        with path.open("wb") if is_device else _replacing(path.resolve(), mode) as stream:
            yield stream
    except OSError as error:
        raise BadInput(one_line(f"Cannot write {path}: {error.strerror}.")) from None


@contextmanager
def _replacing(path: Path, mode: int) -> Iterator[IO[bytes]]:
    partial = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        partial.touch(mode)
        with partial.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
