"""Emphasis, escapes, links and line breaks."""

import re
from collections.abc import Iterator
from unicodedata import east_asian_width

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

MAX_DEPTH = 16

_SCHEME = "(?i:https?://|mailto:)"
_AUTOLINK = re.compile(rf"<(?:{_SCHEME}[^\s<>]++|[^\s<>@:]++@[^\s<>]++)>")
_LINK = re.compile(
    r"\[(?P<label>(?:[^\[\]]|\[[^\[\]]*+\])++)\]"
    rf'\((?P<url>{_SCHEME}(?:[^\s()]|\([^\s()]*+\))++)(?: "(?P<title>[^"\n]*+)")?\)'
)
_NOT_AN_ESCAPE = re.compile(r"\\[^*_`#|$~<>+.!\n-]")
_UNDERSCORES = re.compile("__+")
_OPERAND = re.compile(r"[A-Za-z\d\u0370-\u03ff]")  # Latin, digits and Greek.
_BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)


def plugin(parser: MarkdownIt) -> None:
    rules = parser.inline.ruler
    rules.at("escape", _escape)
    rules.at("emphasis", _emphasis)
    rules.at("link", _link)
    rules.at("autolink", _autolink)
    parser.core.ruler.push("flatten_and_break", _flatten_and_break)


def keep_as_text(state: StateInline, text: str) -> bool:
    state.push("text", "", 0).content = text
    state.pos += len(text)
    return True


def _escape(state: StateInline, silent: bool) -> bool:
    """A backslash goes only where it hides Markdown's own marks, so paths and LaTeX keep theirs."""
    if found := _NOT_AN_ESCAPE.match(state.src, state.pos, state.posMax):
        return keep_as_text(state, found[0])
    return rules_inline.escape(state, silent)


def _emphasis(state: StateInline, silent: bool) -> bool:
    start = state.pos
    if found := _UNDERSCORES.match(state.src, start, state.posMax):
        return keep_as_text(state, found[0])  # __init__, or a blank to fill in.
    if not rules_inline.emphasis.tokenize(state, silent):
        return False
    if state.src[start] == "*":
        stars = state.delimiters[start - state.pos :]
        before = state.src[start - 1] if start else " "
        after = state.src[state.pos : state.pos + 1] or " "
        opens, closes = stars[0].open, stars[0].close
        if _is_wide(before) or _is_wide(after):
            # CJK has no spaces, which CommonMark wants between a star and punctuation.
            opens, closes = not after.isspace(), not before.isspace()
        may_open, may_close = _roles_beside_arithmetic(before, len(stars), after)
        for star in stars:
            star.open, star.close = opens and may_open, closes and may_close
    return True


def _roles_beside_arithmetic(before: str, stars: int, after: str) -> tuple[bool, bool]:
    """Whether the stars may open emphasis, and close it. Those of 2*3 and x**2 do neither."""
    if stars == 1:
        return not (before.isalnum() or before in ")]}"), not (
            _OPERAND.match(after) or after == "("
        )
    follows_operand = bool(_OPERAND.match(before)) or before in ")]}"
    is_power = follows_operand and (after.isascii() or bool(_OPERAND.match(after)))
    return not is_power, not (is_power and after.isdigit())


def _is_wide(character: str) -> bool:
    return east_asian_width(character) in ("W", "F", "H")


def _link(state: StateInline, _silent: bool) -> bool:
    """Only a whole address makes a link, so handlers[i](event) keeps its argument."""
    found = None if state.linkLevel else _LINK.match(state.src, state.pos, state.posMax)
    if not found:
        return False
    opening = state.push("link_open", "a", 1)
    opening.attrSet("href", state.md.normalizeLink(found["url"]))
    if found["title"]:
        opening.attrSet("title", found["title"])
    end = state.posMax
    state.pos, state.posMax = found.span("label")
    state.linkLevel += 1
    state.md.inline.tokenize(state)
    state.linkLevel -= 1
    state.push("link_close", "a", -1)
    state.pos, state.posMax = found.end(), end
    return True


def _autolink(state: StateInline, silent: bool) -> bool:
    """<std::vector> is no address."""
    is_address = bool(_AUTOLINK.match(state.src, state.pos, state.posMax))
    return is_address and rules_inline.autolink(state, silent)


def _flatten_and_break(state: StateCore) -> None:
    for block in state.tokens:
        if block.children:
            _flatten(block.children)
            if block.info == "cell":
                block.children = list(_with_breaks(block.children))


def _flatten(tokens: list[Token]) -> None:
    """Parsing deeply nested HTML is quadratic, in the sanitiser and in the browser."""
    depth = 0
    for token in tokens:
        inside = depth + max(token.nesting, 0)
        depth += token.nesting
        if token.nesting and inside > MAX_DEPTH and token.tag != "a":
            token.type, token.content, token.nesting = "text", token.markup, 0


def _with_breaks(tokens: list[Token]) -> Iterator[Token]:
    """A cell has no other way to start a line. Elsewhere, <br> is being talked about."""
    for token in tokens:
        if token.type != "text":
            yield token
            continue
        for index, line in enumerate(_BREAK.split(token.content)):
            if index:
                yield Token("hardbreak", "br", 0)
            yield Token("text", "", 0, content=line)
