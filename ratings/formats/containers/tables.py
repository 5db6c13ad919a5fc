"""CSV and TSV, as programs write them and as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable, Container, Iterator
from itertools import islice
from typing import Any, TextIO

from ratings.formats import limits
from ratings.formats.errors import FormatError, bad_value
from ratings.formats.fields import Fields, field_name, refuse_repeats

HeaderTest = Callable[[set[str]], bool]

_SEPARATORS = ",;\t|"
_TITLE_ROWS = 50
_PREVIEW_CHARACTERS = 2**16
_FORMULA = re.compile(r"['\t\r\n]|\s*[=+\-@＝＋－＠]")


def escape_cell(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run. Numbers pass unchanged.

    Text that starts with an apostrophe gets one too, so that `unescape_cell` is exact.
    """
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def unescape_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def read_table(
    text: TextIO, preview: str, is_header: HeaderTest | None, wanted: Container[str] | None
) -> Iterator[tuple[int, Fields]]:
    """Rows are numbered as a spreadsheet shows them, titles and blank rows included."""
    # The csv module has no limit per reader.
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_ROW_CHARACTERS))
    separator, header_row = _find_header(preview[:_PREVIEW_CHARACTERS], is_header)
    lines = _Lines(text)
    for _ in islice(_split(lines, separator, strict=False), header_row - 1):
        pass
    rows = _numbered(lines, separator, header_row)
    _, labels = next(rows, (0, []))
    names = [field_name(label) for label in labels]
    refuse_repeats(names, wanted)
    for row, cells in rows:
        if len(cells) > len(names) and (extra := "".join(cells[len(names) :]).strip()):
            problem = f"so quote any value that holds {separator!r}"
            raise bad_value("a cell past the last column", extra, problem).at("", row)
        # Files joined end to end repeat their header.
        if cells[0].lstrip("\ufeff") != labels[0] or cells[1:] != labels[1:] or len(labels) == 1:
            yield row, dict(zip(names, cells, strict=False))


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


def _numbered(lines: _Lines, separator: str, first: int) -> Iterator[tuple[int, list[str]]]:
    row = filled = first - 1
    try:
        # Strict, because a quote left open would silently swallow the rows after it.
        for row, cells in enumerate(_split(lines, separator, strict=True), first):
            lines.row_characters = 0
            if not _is_blank(cells):
                filled = row
                yield row, cells
            elif row - filled > limits.MAX_BLANK_ROWS:
                raise FormatError(
                    f"over the limit of {limits.MAX_BLANK_ROWS:,} blank rows", row=row
                )
    except csv.Error as error:
        raise FormatError(f"not valid CSV ({error}); check its quotes", row=row + 1) from None


def _is_blank(cells: list[str]) -> bool:
    if len(cells) == 1:
        return cells[0].strip() in ("", "```", "```csv", "\x1a")
    return not any(map(str.strip, cells))


def _find_header(preview: str, is_header: HeaderTest | None) -> tuple[str, int]:
    """The separator and row of the header. With no test for it, it is the first row.

    Where none passes the test, the widest row is likeliest to be a header that lacks a column.
    """
    candidates = []
    for separator in _SEPARATORS:
        rows = _split(io.StringIO(preview, newline=""), separator, strict=False)
        for row, cells in enumerate(islice(rows, _TITLE_ROWS), 1):
            names = {field_name(cell) for cell in cells} - {""}
            if not names or _is_blank(cells) or cells[0].startswith("sep="):
                continue
            if is_header is None or is_header(names):
                candidates.append(((0, row, -len(names)), separator, row))
            else:
                candidates.append(((1, -len(names), row), separator, row))
    return min(candidates, key=lambda found: found[0])[1:] if candidates else (",", 1)
