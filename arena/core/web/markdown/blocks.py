"""Headings, quotations, lists and tables."""

import re

from markdown_it import MarkdownIt, rules_block
from markdown_it.rules_block import StateBlock
from markdown_it.rules_core import StateCore

MAX_DEPTH = 16

_QUOTE = re.compile(r">++(?:\s|$)")
_UNDERLINE = re.compile(r"(?:={3,}+|-{3,}+)\s*$")
_CELL_EDGE = re.compile(r"\\.|\|")
_CELL_EDGE_OUTSIDE_SPANS = re.compile(
    r"`[^`]*+`|\$(?![\s\d])[^$]++(?<!\s)\$|\\\((?:[^\\]|\\[^()])++\\\)|\\.|\|"
)
_ALIGNMENTS = {
    (True, True): "align-center",
    (False, True): "align-right",
    (True, False): "align-left",
}


def plugin(parser: MarkdownIt) -> None:
    rules = parser.block.ruler
    rules.before("table", "too_deep", _too_deep)
    rules.at("table", _table, {"alt": ["paragraph"]})
    rules.at("blockquote", _quotation, {"alt": ["paragraph", "blockquote", "list"]})
    rules.at("lheading", _underlined_heading)
    parser.core.ruler.push("headings_and_markers", _headings_and_markers)


def line_at(state: StateBlock, line: int) -> str:
    return state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]]


def _too_deep(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Past its own limit of nesting, the parser would drop the text."""
    return state.level >= MAX_DEPTH and rules_block.paragraph(state, start, end, silent)


def _quotation(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Only marked lines: looking ahead for unmarked ones is quadratic. ">= 5" is no quotation."""
    if not _is_quoted(state, start) or not rules_block.blockquote(state, start, end, True):
        return False
    if not silent:
        stop = start + 1
        while stop < end and state.sCount[stop] >= state.blkIndent and _is_quoted(state, stop):
            stop += 1
        line_max, state.lineMax = state.lineMax, stop
        rules_block.blockquote(state, start, stop, False)
        state.lineMax = line_max
    return True


def _is_quoted(state: StateBlock, line: int) -> bool:
    return bool(_QUOTE.match(line_at(state, line)))


def _underlined_heading(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A lone = or - on the next line is a sign."""
    is_underlined = start + 1 < end and bool(_UNDERLINE.match(line_at(state, start + 1)))
    return is_underlined and rules_block.lheading(state, start, start + 2, silent)


def _table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Rows keep the cells that they have. The parser's own rule cuts long ones, and pads short."""
    if not rules_block.table(state, start, end, True):
        return False
    if silent:
        return True
    rulers = _cells(line_at(state, start + 1), _CELL_EDGE)
    alignments = [_ALIGNMENTS.get((cell[:1] == ":", cell[-1:] == ":"), "") for cell in rulers]
    state.push("scroller_open", "div", 1).attrs = {"class": "table-scroll", "tabindex": "0"}
    state.push("table_open", "table", 1)
    state.push("thead_open", "thead", 1)
    _push_row(state, start, "th", alignments)
    state.push("thead_close", "thead", -1)
    state.push("tbody_open", "tbody", 1)
    line = start + 2
    while line < end and _is_row(state, line, end):
        _push_row(state, line, "td", alignments)
        line += 1
    state.push("tbody_close", "tbody", -1)
    state.push("table_close", "table", -1)
    state.push("scroller_close", "div", -1)
    state.line = line
    return True


def _is_row(state: StateBlock, line: int, end: int) -> bool:
    other_blocks = state.md.block.ruler.getRules("blockquote")
    return (
        "|" in line_at(state, line)
        and state.sCount[line] >= state.blkIndent
        and not any(begins(state, line, end, True) for begins in other_blocks)
    )


def _push_row(state: StateBlock, line: int, tag: str, alignments: list[str]) -> None:
    cells = _cells(line_at(state, line), _CELL_EDGE)
    if len(cells) > len(alignments):
        cells = _cells(line_at(state, line), _CELL_EDGE_OUTSIDE_SPANS)
    state.push("tr_open", "tr", 1)
    for column, cell in enumerate(cells):
        opening = state.push(f"{tag}_open", tag, 1)
        if column < len(alignments) and alignments[column]:
            opening.attrs = {"class": alignments[column]}
        content = state.push("inline", "", 0)
        content.content, content.children, content.info = cell.replace("\\|", "|"), [], "cell"
        state.push(f"{tag}_close", tag, -1)
    state.push("tr_close", "tr", -1)


def _cells(row: str, edge: re.Pattern[str]) -> list[str]:
    row = row.strip().removeprefix("|")
    edges = [found.start() for found in edge.finditer(row) if found[0] == "|"]
    cells = [row[a + 1 : b].strip() for a, b in zip([-1, *edges], [*edges, None], strict=True)]
    return cells if cells[-1] else cells[:-1]


def _headings_and_markers(state: StateCore) -> None:
    for token in state.tokens:
        if token.type in ("heading_open", "heading_close"):
            # A reply's headings rank below the page's own.
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
        elif token.type == "list_item_open" and token.info:
            token.attrSet("value", token.info)  # A browser would count for itself.
        elif token.type == "list_item_open" and token.markup == "+":
            token.attrSet("class", "plus")
