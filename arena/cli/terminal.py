"""Prints other people's text so that a terminal shows it and obeys none of it."""

import json
import re
from collections.abc import Container, Sequence

import click
from rich.cells import cell_len

# Control codes but tab and line feed, direction overrides, and halves of surrogate pairs.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: object) -> str:
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], str(text).replace("\r\n", "\n"))


def one_line(text: object) -> str:
    return inert(text).replace("\n", "\\n").replace("\t", " ")


def echo_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def echo_table(rows: Sequence[Sequence[object]]) -> None:
    for line in table_lines(rows):
        click.echo(line)


def table_lines(rows: Sequence[Sequence[object]], *, right: Container[int] = ()) -> list[str]:
    """Never wraps or shortens a cell, so that an id can be copied or piped.

    The columns numbered in `right` are aligned to the right.
    """
    cells = [[one_line("-" if cell is None else cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(column: int, cell: str) -> str:
        padding = " " * (widths[column] - cell_len(cell))
        return padding + cell if column in right else cell + padding

    return ["  ".join(padded(*each) for each in enumerate(row)).rstrip() for row in cells]
