"""Numbered records from any container, told apart by content."""

import io
import os
import shutil
import tempfile
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ratings.formats import limits
from ratings.formats.containers.json_stream import looks_like_json, read_json
from ratings.formats.containers.source import Progress, open_bytes, open_text
from ratings.formats.containers.tables import read_table
from ratings.formats.errors import FormatError
from ratings.formats.fields import Fields, Headers

FilePath = str | os.PathLike[str]

_PARQUET = b"PAR1"
_ZIP = b"PK\x03\x04"


class Record(NamedTuple):
    row: int
    fields: Fields  # Names are in lower snake case.
    from_table: bool = False  # From CSV, TSV or a workbook.


def read_records(
    path: FilePath,
    *,
    name: str | None = None,
    headers: Headers = (),
    wanted: Container[str] | None = None,
    progress: Progress | None = None,
) -> Iterator[Record]:
    """Stream a CSV, TSV, JSON, JSON Lines, Parquet or .xlsx file, gzipped or not.

    `name` stands for the file in errors. A table must have one of `headers`, and a
    title above it is passed over. Fields that are not `wanted` may be left out. `progress` is
    given the share read so far.
    """
    try:
        for record in _records(Path(path), headers, wanted, progress):
            if record.row > limits.MAX_ROWS:
                raise FormatError(f"has more than the limit of {limits.MAX_ROWS:,} rows")
            yield record
    except FormatError as error:
        raise error.at(name or os.fspath(path)) from None


def _records(
    path: Path, headers: Headers, wanted: Container[str] | None, progress: Progress | None
) -> Iterator[Record]:
    in_place = _is_read_in_place(path)
    own_progress = progress if in_place else None
    with open_bytes(path, None if in_place else progress) as stream:
        if stream.peek().startswith(_PARQUET):
            from ratings.formats.containers.parquet import read_parquet

            with _seekable(path if in_place else stream) as file:
                yield from _wrapped(read_parquet(file, wanted, own_progress), from_table=False)
        elif stream.peek().startswith(_ZIP):
            from ratings.formats.containers.workbooks import read_workbook

            with _seekable(path if in_place else stream) as file:
                rows = read_workbook(file, headers, wanted, own_progress)
                yield from _wrapped(rows, from_table=True)
        else:
            text, preview = open_text(stream)
            from_table = not looks_like_json(preview)
            rows = read_table(text, preview, headers, wanted) if from_table else read_json(text)
            yield from _wrapped(rows, from_table=from_table)


def _wrapped(rows: Iterator[tuple[int, Fields]], *, from_table: bool) -> Iterator[Record]:
    return (Record(row, fields, from_table) for row, fields in rows)


def _is_read_in_place(path: Path) -> bool:
    try:
        if not path.is_file():  # Looking into a pipe would use up its first bytes.
            return False
        with path.open("rb") as file:
            return file.read(len(_PARQUET)) in (_PARQUET, _ZIP)
    except OSError:
        return False


@contextmanager
def _seekable(source: Path | io.BufferedReader) -> Iterator[BinaryIO]:
    """Parquet and workbooks are read from their end, which gzip and pipes cannot do."""
    if isinstance(source, Path):
        with source.open("rb") as file:
            yield file
    else:
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(source, copy)
            yield copy
