r"""Finds maths between $, $$, \( and \[, and tells it from prices and shell variables."""

import re
from collections.abc import Sequence
from html import escape

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from arena.core.web.markdown.blocks import line_at
from arena.core.web.markdown.inline import keep_as_text
from arena.core.web.markdown.mathml import typeset

# A longer formula may not fit a phone, so the keyboard must be able to scroll it.
SHORT_FORMULA_CHARACTERS = 30

# No pattern reads past the next opening mark of its kind, which keeps the search linear.
_FORMULA = re.compile(
    r"\\\(((?:[^\\]|\\[^()])++)\\\)"
    r"|\\\[((?:[^\\]|\\[^\[\]])++)\\\]"
    r"|\$\$((?:[^$\\`]|\\[\s\S]|\$(?!\$))++)\$\$(?!\$)"
    r"|(?<![A-Za-z\d])\$((?:[^$\\`\n]|\\.)++)\$(?!\d)"
)
_DOLLARS = re.compile(r"\$+")
_LATEX = re.compile(r"[\\^_=]")
_PROSE = re.compile(r"^[),]|\s[^\W\d]{3}|[^\W\d]{3}[\s:]|^\d\S*+\s.*\b[a-z]{2}\s|[\u3000-\u9fff]")
_SHELL = re.compile(r"\$\{\w|.*[/(]\$$")
_DISPLAY_MARK = re.compile(r"`[^`]*+`|\\.|\$+")
_CLOSERS = {"$$": "$$", "\\[": "\\]"}


def plugin(parser: MarkdownIt) -> None:
    parser.block.ruler.before("lheading", "maths", _display_lines, {"alt": ["paragraph"]})
    parser.inline.ruler.before("escape", "maths", _formula)
    parser.add_render_rule("maths", _html)


def awaited_closer(line: str, awaited: str = "") -> str:
    """The mark that would end the displayed formula that is open after this line, if one is."""
    for mark in _DISPLAY_MARK.findall(line):
        if not awaited:
            awaited = _CLOSERS.get(mark, "")
        elif mark == awaited:
            awaited = ""
    return awaited


def _display_lines(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Holds a formula's lines together as a paragraph, so that "- 3x" starts no list."""
    last = _closing_line(state, start, end)
    if last is None:
        return False
    if not silent:
        state.push("formula_open", "p", 1)
        content = state.push("inline", "", 0)
        content.content = "\n".join(line_at(state, line) for line in range(start, last + 1))
        content.children = []
        state.push("formula_close", "p", -1)
        state.line = last + 1
    return True


def _closing_line(state: StateBlock, start: int, end: int) -> int | None:
    first = line_at(state, start).rstrip()
    if not (closer := awaited_closer(first)):
        return None
    stands_alone = first in _CLOSERS
    may_be_a_price = not stands_alone and first.endswith("$$")
    for line in range(start + 1, end):
        text = line_at(state, line)
        if text.startswith(("```", "~~~")) or not (text or stands_alone):
            return None
        for mark in _DISPLAY_MARK.findall(text):
            if mark == closer:
                return None if may_be_a_price and not text.startswith(closer) else line
            if mark in _CLOSERS:
                return None
    return None


def _formula(state: StateInline, _silent: bool) -> bool:
    found = _FORMULA.match(state.src, state.pos, state.posMax)
    if found and _is_maths(found):
        token = state.push("maths", "", 0)
        token.content, token.markup = _latex(found), found[0]
        state.pos = found.end()
        return True
    dollars = _DOLLARS.match(state.src, state.pos, state.posMax)
    return keep_as_text(state, dollars[0]) if dollars else False


def _latex(found: re.Match[str]) -> str:
    return next(filter(None, found.groups()))


def _is_maths(found: re.Match[str]) -> bool:
    written, latex = found[0], _latex(found)
    if latex.isspace():
        return False
    if written.startswith("\\"):
        return True
    has_latex = bool(_LATEX.search(latex))
    if not has_latex and _PROSE.search(latex.strip()):
        return False
    if written.startswith("$$"):
        return True
    after = found.string[found.end() : found.end() + 1]
    if latex[0].isspace() or latex[-1].isspace():
        is_padded = latex[0].isspace() and latex[-1].isspace()
        is_plainly_maths = has_latex or latex.strip().isalpha()
        return is_padded and is_plainly_maths and not latex.strip(" =").isdigit()
    opens_a_variable = after.isascii() and after.isalpha() and latex[-1] in ",:;.=+-*"
    return not (opens_a_variable or _SHELL.match(written))


def _html(_renderer: object, tokens: Sequence[Token], index: int, *_: object) -> str:
    token = tokens[index]
    is_display = token.markup.startswith(("$$", "\\["))
    html = typeset(token.content, is_display=is_display)
    if html is None:
        return f'<span class="latex">{escape(token.markup)}</span>'
    if len(token.content) > SHORT_FORMULA_CHARACTERS or ' width="' in html:
        kind = "formula" if is_display else "formula inline"
        return f'<span class="{kind}" tabindex="0">{html}</span>'
    return f'<span class="formula">{html}</span>' if is_display else html
