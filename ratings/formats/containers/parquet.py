"""Parquet. Arrow is slow to import, so this module is loaded only for such files."""

import io
from collections.abc import Container, Iterable, Iterator
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from ratings.formats import limits
from ratings.formats.containers.source import (
    CHUNK_BYTES,
    Progress,
    check_packing,
    check_unpacked_size,
)
from ratings.formats.errors import FormatError
from ratings.formats.fields import Fields, field_name, refuse_repeats

_BATCH_ROWS = 512
_BATCH_BYTES = 2**31
_TYPES = {"text": pa.string(), "count": pa.int64(), "number": pa.float64()}


def read_parquet(
    file: BinaryIO, wanted: Container[str] | None, progress: Progress | None
) -> Iterator[tuple[int, Fields]]:
    """Only the wanted columns are read, which skips the gigabytes of text in an arena's dump."""
    row = unpacked = 0
    size = file.seek(0, io.SEEK_END)
    try:
        table = pq.ParquetFile(file, buffer_size=CHUNK_BYTES, pre_buffer=False)
        _check_limits(table)
        labels = table.schema_arrow.names
        refuse_repeats(map(field_name, labels), wanted)
        columns = [label for label in labels if wanted is None or field_name(label) in wanted]
        columns = columns or labels
        for batch in table.iter_batches(_batch_rows(table), columns=columns):
            unpacked += batch.nbytes
            check_packing(unpacked, size)
            names = [field_name(label) for label in batch.schema.names]
            for values in zip(*map(_values, batch.columns), strict=True):
                row += 1
                yield row, dict(zip(names, values, strict=True))
            if progress:
                progress(min(row / max(table.metadata.num_rows, 1), 1.0))
    except FormatError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise FormatError(f"the Parquet data is damaged or cut short ({error})") from None


def _check_limits(table: pq.ParquetFile) -> None:
    if table.metadata.num_rows > limits.MAX_ROWS:
        raise FormatError(f"has more than the limit of {limits.MAX_ROWS:,} rows")
    check_unpacked_size(sum(_group_sizes(table)))
    level = [field.type for field in table.schema_arrow]
    for _ in range(limits.MAX_NESTING):
        level = [kind.field(index).type for kind in level for index in range(kind.num_fields)]
    if level:
        raise FormatError(f"nested deeper than the limit of {limits.MAX_NESTING} levels")


def _group_sizes(table: pq.ParquetFile) -> list[int]:
    # Sizes by column would be tighter, but on damaged metadata Arrow aborts when asked for them.
    groups = map(table.metadata.row_group, range(table.metadata.num_row_groups))
    return [group.total_byte_size for group in groups]


def _batch_rows(table: pq.ParquetFile) -> int:
    """A value stored once may fill every row, so each row may be as large as its whole group."""
    return max(1, min(_BATCH_ROWS, _BATCH_BYTES // max([1, *_group_sizes(table)])))


def _values(column: pa.Array) -> list[Any]:
    column.validate(full=True)
    if pa.types.is_timestamp(column.type):
        # pandas writes nanoseconds, which a datetime cannot hold.
        column = column.cast(pa.timestamp("us", "UTC"), safe=False)
    return column.to_pylist()


def encode_parquet(batches: Iterable[list[Fields]], columns: dict[str, str]) -> Iterator[bytes]:
    message = pa.struct({"role": pa.string(), "content": pa.string()})
    types = _TYPES | {"time": pa.timestamp("us", "UTC"), "messages": pa.list_(message)}
    schema = pa.schema({name: types[kind] for name, kind in columns.items()})
    sink = _Sink()
    with pq.ParquetWriter(sink, schema, compression="zstd") as writer:
        for batch in batches:
            writer.write_table(pa.Table.from_pylist(batch, schema))
            yield sink.take()
    yield sink.take()


class _Sink(io.RawIOBase):
    """Holds what was written until it is taken."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._chunks.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        chunks, self._chunks = self._chunks, []
        return b"".join(chunks)
