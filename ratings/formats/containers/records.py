"""Numbered records from any container, told apart by content."""

import io
import os
import shutil
import tempfile
from collections.abc import Container, Iterator
from pathlib import Path
from typing import NamedTuple

from ratings.formats import limits
from ratings.formats.containers.json_stream import looks_like_json, read_json
from ratings.formats.containers.source import Progress, open_bytes, open_text
from ratings.formats.containers.tables import HeaderTest, read_table
from ratings.formats.errors import FormatError
from ratings.formats.fields import Fields

FilePath = str | os.PathLike[str]

_PARQUET = b"PAR1"


class Record(NamedTuple):
    row: int
    fields: Fields  # Names are in lower snake case.
    from_table: bool = False  # From CSV or TSV, where every value is text.


def read_records(
    path: FilePath,
    *,
    name: str | None = None,
    header: HeaderTest | None = None,
    wanted: Container[str] | None = None,
    progress: Progress | None = None,
) -> Iterator[Record]:
    """Stream a CSV, TSV, JSON, JSON Lines or Parquet file, gzipped or not.

    `name` stands for the file in errors. `header` recognises a table's column names, so that a
    title above them is passed over. Fields that are not `wanted` may be left out. `progress` is
    given the share read so far.
    """
    try:
        for record in _records(Path(path), header, wanted, progress):
            if record.row > limits.MAX_ROWS:
                raise FormatError(f"has more than the limit of {limits.MAX_ROWS:,} rows")
            yield record
    except FormatError as error:
        raise error.at(name or os.fspath(path)) from None


def _records(
    path: Path, header: HeaderTest | None, wanted: Container[str] | None, progress: Progress | None
) -> Iterator[Record]:
    in_place = _is_plain_parquet(path)
    with open_bytes(path, None if in_place else progress) as stream:
        from_table = False
        if stream.peek().startswith(_PARQUET):
            rows = _parquet_rows(
                path if in_place else stream, wanted, progress if in_place else None
            )
        else:
            text, preview = open_text(stream)
            from_table = not looks_like_json(preview)
            rows = read_table(text, preview, header, wanted) if from_table else read_json(text)
        for row, fields in rows:
            yield Record(row, fields, from_table)


def _is_plain_parquet(path: Path) -> bool:
    try:
        if not path.is_file():  # Looking into a pipe would use up its first bytes.
            return False
        with path.open("rb") as file:
            return file.read(len(_PARQUET)) == _PARQUET
    except OSError:
        return False


def _parquet_rows(
    source: Path | io.BufferedReader, wanted: Container[str] | None, progress: Progress | None
) -> Iterator[tuple[int, Fields]]:
    from ratings.formats.containers.parquet import read_parquet

    if isinstance(source, Path):
        with source.open("rb") as file:
            yield from read_parquet(file, wanted, progress)
        return
    # Parquet is read from its end, which gzip and pipes cannot do.
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(source, copy)
        yield from read_parquet(copy, wanted, progress)
