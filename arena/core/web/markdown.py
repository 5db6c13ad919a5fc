"""The one place where a model's or a user's text becomes HTML. Show it inside `.prose`."""

import re
from functools import lru_cache

import nh3
from django.utils.safestring import SafeString
from markdown_it import MarkdownIt
from markdown_it.token import Token
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

# Some lexers take quadratic time on hostile text.
MAX_HIGHLIGHTED_CHARACTERS = 8000

_CELL_EDGE = re.compile(r"(?<!\\)\|")
_HEADINGS = {f"h{level}" for level in range(1, 7)}
_CLEANER = nh3.Cleaner(
    tags={"p", "br", "hr", "a", "em", "strong", "s", "code", "pre", "span", "blockquote"}
    | {"ul", "ol", "li", "table", "thead", "tbody", "tr", "th", "td", *_HEADINGS},
    attributes={"a": {"href"}, "ol": {"start"}, "span": {"class"}, "code": {"class"}},
    url_schemes={"http", "https", "mailto"},
    url_relative="deny",
    link_rel="nofollow noopener noreferrer",
)
_FORMATTER = HtmlFormatter(nowrap=True)


@lru_cache(maxsize=128)
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return None


def _highlighted(code: str, language: str, _attributes: str) -> str:
    """An empty result makes the parser escape the code itself."""
    lexer = _lexer(language) if language and len(code) <= MAX_HIGHLIGHTED_CHARACTERS else None
    return highlight(code, lexer, _FORMATTER) if lexer else ""


def _parser(*disabled: str) -> MarkdownIt:
    # HTML stays text, and an image stays a link that loads nothing. Without references,
    # a line such as "[Ann]: hello" is shown instead of being taken for a definition.
    options = {"html": False, "breaks": True, "highlight": _highlighted}
    return MarkdownIt("js-default", options).disable(["image", "reference", *disabled])


_PARSER, _PARSER_WITHOUT_TABLES = _parser(), _parser("table")


def render_markdown(text: str) -> SafeString:
    tokens = _PARSER.parse(text)
    if _loses_cells(text, tokens):
        tokens = _PARSER_WITHOUT_TABLES.parse(text)
    for token in tokens:
        if token.tag in _HEADINGS:
            # A reply's headings rank below the page's own.
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
        elif token.type == "fence" and len(words := token.info.split(maxsplit=1)) > 1:
            # Markdown would hide whatever follows the language's name.
            token.content = f"{words[1]}\n{token.content}"
    return SafeString(_CLEANER.clean(_PARSER.renderer.render(tokens, _PARSER.options, {})))


def _loses_cells(text: str, tokens: list[Token]) -> bool:
    """Markdown cuts a table's row to the width of its header."""
    tables = [token.map for token in tokens if token.type == "table_open" and token.map]
    lines = re.split(r"\r\n?|\n", text) if tables else []
    for start, end in tables:
        header, *rows = (len(_CELL_EDGE.findall(line.strip("> \t|"))) for line in lines[start:end])
        if max(rows) > header:
            return True
    return False
