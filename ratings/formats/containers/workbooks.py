"""Excel's .xlsx. openpyxl is slow to import, so this module is loaded only for such files."""

import io
import warnings
from collections.abc import Container, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any, BinaryIO
from zipfile import ZipFile

from openpyxl import load_workbook
from openpyxl.utils.escape import unescape

from ratings.formats import limits
from ratings.formats.containers.source import Progress, check_packing
from ratings.formats.containers.tables import TITLE_ROWS, Rows, as_fields, filled_rows, header_rank
from ratings.formats.errors import FormatError
from ratings.formats.fields import Fields, Headers


def read_workbook(
    file: BinaryIO, headers: Headers, wanted: Container[str] | None, progress: Progress | None
) -> Iterator[tuple[int, Fields]]:
    """The visible sheet that has the header. A formula gives the value that was last saved."""
    size = file.seek(0, io.SEEK_END)
    with _library_faults():
        _check_archive(file, size)
        with warnings.catch_warnings(action="ignore"):  # Of styles and drawings that it drops.
            book = load_workbook(file, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            sheet, header_row = _find_header(sheets, headers, size)
            rows = filled_rows(islice(_rows(sheet, size), header_row - 1, None), header_row)
            yield from as_fields(_within_header(rows), headers, wanted)
    if progress:
        progress(1.0)


@contextmanager
def _library_faults() -> Iterator[None]:
    try:
        yield
    except FormatError:
        raise
    except Exception as error:  # openpyxl has no exception of its own for damaged XML.
        cause = f"{error.__cause__ or error}"[:100]
        raise FormatError(f"the workbook is damaged ({cause}); save the sheet as CSV") from None


def _check_archive(file: BinaryIO, size: int) -> None:
    """zipfile never unpacks more of a member than the size that is declared for it."""
    with ZipFile(file) as archive:
        members = archive.infolist()
    if not any(member.filename.endswith("workbook.xml") for member in members):
        raise FormatError("is a zip archive but no .xlsx; unpack it, or save the sheet as CSV")
    unpacked = sum(member.file_size for member in members)
    for_its_size = max(limits.WORKBOOK_RATIO_APPLIES_FROM_BYTES, size * limits.MAX_WORKBOOK_RATIO)
    if unpacked > (limit := min(limits.MAX_WORKBOOK_BYTES, for_its_size)):
        raise FormatError(
            f"unpacks to more than the limit of {limit:,} bytes for a workbook of its size; "
            "save the sheet as CSV"
        )


def _find_header(sheets: list[Any], headers: Headers, size: int) -> tuple[Any, int]:
    ranked = []
    for sheet in sheets:
        opening = enumerate(islice(_rows(sheet, size), TITLE_ROWS), 1)
        ranks = [
            (rank, row) for row, cells in opening if (rank := header_rank(cells, row, headers))
        ]
        if ranks:
            ranked.append((*min(ranks), sheet))
    if len(tables := [sheet.title for rank, _, sheet in ranked if not rank.is_incomplete]) > 1:
        raise FormatError(
            f"has a table on the sheets {tables[0]!r} and {tables[1]!r}; "
            "put all the rows on one sheet, or hide the others"
        )
    if not ranked:
        raise FormatError(f"has no visible sheet with a table in its first {TITLE_ROWS} rows")
    _, row, sheet = min(ranked, key=lambda found: found[0])
    return sheet, row


def _within_header(rows: Rows) -> Rows:
    """A sheet leaves out a row's last cells if they are empty, and may have notes beside them."""
    width = 0
    for row, cells in rows:
        width = width or len(cells)
        yield row, cells[:width] + [""] * (width - len(cells))


def _rows(sheet: Any, size: int) -> Iterator[list[Any]]:
    # Some programs declare a wrong extent, at which openpyxl would cut or pad the rows.
    sheet.reset_dimensions()
    unpacked = 0
    for values in sheet.iter_rows(values_only=True):
        cells = [unescape(v) if isinstance(v, str) else "" if v is None else v for v in values]
        # A text stored once may fill every cell, and one far cell pads its whole row.
        unpacked += sum(8 + len(cell) if isinstance(cell, str) else 8 for cell in cells)
        check_packing(unpacked, size)
        yield cells
