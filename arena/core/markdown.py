"""The one place where a model's or a user's text becomes HTML. Show it inside `.prose`."""

from functools import lru_cache

import nh3
from django.utils.safestring import SafeString
from markdown_it import MarkdownIt
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

# Some lexers take quadratic time on hostile text.
MAX_HIGHLIGHTED_CHARACTERS = 8000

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


# HTML stays text, and an image stays a link that loads nothing. Without references,
# a line such as "[Ann]: hello" is shown instead of being taken for a definition.
_PARSER = MarkdownIt(
    "js-default", {"html": False, "breaks": True, "highlight": _highlighted}
).disable(["image", "reference"])


def render_markdown(text: str) -> SafeString:
    tokens = _PARSER.parse(text)
    for token in tokens:
        if token.tag in _HEADINGS:
            # A reply's headings rank below the page's own.
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
    return SafeString(_CLEANER.clean(_PARSER.renderer.render(tokens, _PARSER.options, {})))
