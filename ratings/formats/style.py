"""The features of a reply that style control adjusts for."""

import re
from typing import NamedTuple

_BYTES_PER_TOKEN = 4
# A leading newline lets the regex engine jump between lines, several times faster than `^`.
_HEADER = re.compile(r"\n {0,3}#{1,6}[ \t]")
_LIST_ITEM = re.compile(r"\n[ \t]*+(?:[-*+]|\d{1,9}[.)])[ \t]")
_BOLD = (re.compile(r"\*\*[^*\n]++\*\*"), re.compile(r"__[^_\n]++__"))


class Style(NamedTuple):
    tokens: int
    headers: int
    lists: int
    bold: int


def count_style(reply: str) -> Style:
    """Count Markdown outside code fences, and estimate tokens from the size in UTF-8.

    Style control only compares the two sides of a battle, so one rough measure for both serves
    better than each model's own tokenizer.
    """
    prose = "\n" + " ".join(reply.split("```")[::2])
    return Style(
        tokens=-(-len(reply.encode(errors="replace")) // _BYTES_PER_TOKEN),
        headers=len(_HEADER.findall(prose)),
        lists=len(_LIST_ITEM.findall(prose)),
        bold=sum(len(pattern.findall(prose)) for pattern in _BOLD),
    )
