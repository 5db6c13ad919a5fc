"""CSV and TSV, as programs write them and as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Container, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple, TextIO

from ratings.formats import limits
from ratings.formats.errors import FormatError, bad_value
from ratings.formats.fields import Fields, Headers, describe_missing, field_name, refuse_repeats

Rows = Iterator[tuple[int, list[Any]]]

TITLE_ROWS = 50
_SEPARATORS = ",;\t|"
_PREVIEW_CHARACTERS = 2**16
_FORMULA = re.compile(r"['\t\r\n]|\s*[=+\-@＝＋－＠]")


def escape_cell(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run. Numbers pass unchanged.

    Text that starts with an apostrophe gets one too, so that `unescape_cell` is exact.
    """
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def unescape_cell(cell: Any) -> Any:
    is_escaped = isinstance(cell, str) and cell.startswith("'") and _FORMULA.match(cell, 1)
    return cell[1:] if is_escaped else cell


def read_table(
    text: TextIO, preview: str, headers: Headers, wanted: Container[str] | None
) -> Iterator[tuple[int, Fields]]:
    """Rows are numbered as a spreadsheet shows them, titles and blank rows included."""
    # The csv module has no limit per reader.
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_ROW_CHARACTERS))
    separator, header_row = _find_header(preview[:_PREVIEW_CHARACTERS], headers)
    lines = _Lines(text)
    for _ in islice(_split(lines, separator, strict=False), header_row - 1):
        pass
    rows = filled_rows(_cells(lines, separator, header_row), header_row)
    yield from as_fields(rows, headers, wanted, separator)


def as_fields(
    rows: Rows, headers: Headers, wanted: Container[str] | None, separator: str = ""
) -> Iterator[tuple[int, Fields]]:
    """The first row is the header."""
    header_row, labels = next(rows, (0, []))
    names = [field_name(str(label)) for label in labels]
    if names and not _is_complete(set(names), headers):
        raise FormatError(f"the header {describe_missing(names, headers)}", row=header_row)
    refuse_repeats(names, wanted)
    for row, cells in rows:
        if len(cells) > len(names) and (extra := "".join(cells[len(names) :]).strip()):
            problem = f"so quote any value that holds {separator!r}"
            raise bad_value("a cell past the last column", extra, problem).at("", row)
        # Files joined end to end repeat their header.
        repeats = cells[1:] == labels[1:] and str(cells[0]).lstrip("\ufeff") == labels[0]
        if not repeats or len(labels) == 1:
            yield row, dict(zip(names, cells, strict=False))


def filled_rows(rows: Iterable[list[Any]], first: int) -> Rows:
    filled = first - 1
    for row, cells in enumerate(rows, first):
        if not _is_blank(cells):
            filled = row
            yield row, cells
        elif row - filled > limits.MAX_BLANK_ROWS:
            raise FormatError(f"over the limit of {limits.MAX_BLANK_ROWS:,} blank rows", row=row)


class HeaderRank(NamedTuple):
    """The least is likeliest to be the header."""

    is_incomplete: bool
    order: tuple[int, ...]


def header_rank(cells: list[Any], row: int, headers: Headers) -> HeaderRank | None:
    """The first complete header wins, or else the row with most known names, or else the widest."""
    names = {field_name(str(cell)) for cell in cells} - {""}
    if not names or _is_blank(cells) or str(cells[0]).startswith("sep="):
        return None
    if _is_complete(names, headers):
        return HeaderRank(False, (row, -len(names)))
    return HeaderRank(True, (-max(len(header & names) for header in headers), -len(names), row))


def _is_complete(names: set[str], headers: Headers) -> bool:
    return not headers or any(header <= names for header in headers)


class _Lines:
    """Lines, of which no more are held than one row may have."""

    def __init__(self, text: TextIO) -> None:
        self._text = text
        self.row_characters = 0

    def __iter__(self) -> Iterator[str]:
        limit = limits.MAX_ROW_CHARACTERS
        while line := self._text.readline(limit + 1):
            self.row_characters += len(line)
            if self.row_characters > limit:
                raise csv.Error(f"longer than the limit of {limit:,} characters")
            yield line


def _split(lines: Any, separator: str, *, strict: bool) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _cells(lines: _Lines, separator: str, row: int) -> Iterator[list[str]]:
    try:
        # Strict, because a quote left open would silently swallow the rows after it.
        for cells in _split(lines, separator, strict=True):
            lines.row_characters = 0
            yield cells
            row += 1
    except csv.Error as error:
        raise FormatError(f"not valid CSV ({error}); check its quotes", row=row) from None


def _is_blank(cells: list[Any]) -> bool:
    if len(cells) == 1:
        return str(cells[0]).strip() in ("", "```", "```csv", "\x1a")
    return not any(map(str.strip, map(str, cells)))


def _find_header(preview: str, headers: Headers) -> tuple[str, int]:
    """The separator and row of the header."""
    candidates = []
    for separator in _SEPARATORS:
        rows = _split(io.StringIO(preview, newline=""), separator, strict=False)
        for row, cells in enumerate(islice(rows, TITLE_ROWS), 1):
            if rank := header_rank(cells, row, headers):
                candidates.append((rank, separator, row))
    return min(candidates, key=lambda found: found[0])[1:] if candidates else (",", 1)
