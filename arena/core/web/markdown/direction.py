"""Each block runs in the direction of most of its words.

A browser's dir="auto" goes by the first letter, and so turns round Arabic that opens with "Python".
"""

import re
from collections.abc import Iterable

from markdown_it.token import Token

_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U0001e800-\U0001efff]")
_FIRST_LETTER_OF_WORD = re.compile(r"([^\W\d_])\S*")


def mark_directions(text: str, tokens: list[Token]) -> None:
    if not _RIGHT_TO_LEFT.search(text):
        return
    open_blocks: list[Token] = []
    leads: list[int] = [0]
    for token in tokens:
        if token.nesting > 0:
            open_blocks.append(token)
            leads.append(0)
        elif token.nesting < 0:
            lead = leads.pop()
            open_blocks.pop().attrSet("dir", _direction(lead))
            leads[-1] += lead
        elif token.children:
            leads[-1] += _lead(token.children)
            token.children = _with_own_lines(token.children)


def _lead(tokens: Iterable[Token]) -> int:
    """Above zero for right to left. Such a word counts double: Latin names are common in Arabic."""
    text = " ".join(token.content for token in tokens if token.type == "text")
    letters = _FIRST_LETTER_OF_WORD.findall(text)
    return sum(2 if _RIGHT_TO_LEFT.match(letter) else -1 for letter in letters)


def _direction(lead: int) -> str:
    return "rtl" if lead > 0 else "ltr"


def _with_own_lines(tokens: list[Token]) -> list[Token]:
    """Where a paragraph's lines disagree, each becomes a block."""
    lines: list[list[Token]] = [[]]
    depth = 0
    for token in tokens:
        depth += token.nesting
        if token.tag == "br" and not depth:
            lines.append([])
        else:
            lines[-1].append(token)
    directions = [_direction(_lead(line)) for line in lines]
    if len(set(directions)) == 1:
        return tokens
    marked = []
    for line, direction in zip(lines, directions, strict=True):
        opening = Token("line_open", "span", 1, attrs={"class": "line", "dir": direction})
        marked += [opening, *line, Token("line_close", "span", -1)]
    return marked
