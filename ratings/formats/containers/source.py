"""A file's bytes and text: unpacked, decoded, measured against the limits."""

import gzip
import io
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from ratings.formats import limits
from ratings.formats.containers.encoding import decode_blocks
from ratings.formats.errors import FormatError

Progress = Callable[[float], None]

CHUNK_BYTES = 2**20
_GZIP = b"\x1f\x8b"
_FOREIGN = {
    b"\xd0\xcf\x11\xe0": "an .xls or a locked workbook; save it as .xlsx, with no password",
    b"\x28\xb5\x2f\xfd": "packed with zstd; unpack it first",
    b"\xfd7zXZ": "packed with xz; unpack it first",
    b"BZh9": "packed with bzip2; unpack it first",
    _GZIP: "gzipped twice; unpack it first",
    b"version https://git-lfs": "a Git LFS pointer; fetch the data with `git lfs pull`",
}


class _Metered(io.RawIOBase):
    """Tells `on_read` how many bytes have passed so far."""

    def __init__(self, stream: Any, on_read: Callable[[int], None]) -> None:
        self._stream = stream
        self._on_read = on_read
        self.total = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._stream.readinto(buffer)
        self.total += count
        self._on_read(self.total)
        return count


class _AsUtf8(io.RawIOBase):
    def __init__(self, stream: io.BufferedReader) -> None:
        self._texts = filter(None, decode_blocks(iter(lambda: stream.read(CHUNK_BYTES), b"")))
        self._block = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._block.readinto(buffer):
            return count
        self._block = io.BytesIO(next(self._texts, "").encode())
        return self._block.readinto(buffer)


@contextmanager
def open_bytes(path: Path, progress: Progress | None) -> Iterator[io.BufferedReader]:
    """The content of a file or pipe, unpacked if it is gzipped."""
    try:
        with path.open("rb") as file:
            stream = _unpacked(file, progress)
            _refuse_foreign(stream.peek())
            yield stream
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise FormatError(f"the gzip data is damaged or cut short ({error})") from None
    except OSError as error:
        raise FormatError(f"cannot be read ({error.strerror or error})") from None


def _unpacked(file: BinaryIO, progress: Progress | None) -> io.BufferedReader:
    size = os.fstat(file.fileno()).st_size
    _check_file_size(size)

    def on_read(total: int) -> None:
        _check_file_size(total)
        if progress and size:
            progress(min(total / size, 1.0))

    packed = _Metered(file, on_read)
    stream: io.BufferedReader[Any] = io.BufferedReader(packed, CHUNK_BYTES)
    if not stream.peek().startswith(_GZIP):
        return stream
    unpacked = _Metered(gzip.GzipFile(fileobj=stream), lambda n: check_packing(n, packed.total))
    return io.BufferedReader(unpacked, CHUNK_BYTES)


def _check_file_size(size: int) -> None:
    if size > limits.MAX_FILE_BYTES:
        raise FormatError(f"is larger than the limit of {limits.MAX_FILE_BYTES:,} bytes")


def check_unpacked_size(size: int) -> None:
    if size > limits.MAX_UNPACKED_BYTES:
        raise FormatError(f"unpacks to more than the limit of {limits.MAX_UNPACKED_BYTES:,} bytes")


def check_packing(unpacked: int, packed: int) -> None:
    check_unpacked_size(unpacked)
    if unpacked > max(limits.PACKING_RATIO_APPLIES_FROM_BYTES, packed * limits.MAX_PACKING_RATIO):
        raise FormatError(
            f"unpacks to more than the limit of {limits.MAX_PACKING_RATIO} times its size; "
            "if it is sound, give it unpacked, as CSV or JSON"
        )


def _refuse_foreign(head: bytes) -> None:
    for signature, kind in _FOREIGN.items():
        if head.startswith(signature):
            raise FormatError(f"is {kind}")


def open_text(stream: io.BufferedReader) -> tuple[io.TextIOWrapper, str]:
    """The decoded stream, and a preview of its beginning."""
    utf8 = io.BufferedReader(_AsUtf8(stream), CHUNK_BYTES)
    preview = utf8.peek().decode(errors="replace")
    return io.TextIOWrapper(utf8, encoding="utf-8", newline=""), preview
