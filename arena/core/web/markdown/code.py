"""Fenced code, coloured for as long as that is quick."""

import re
import time
from collections.abc import Sequence
from functools import cache
from html import escape

import pygments
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.utils import EnvType
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_all_lexers, get_lexer_by_name

# Some lexers take quadratic time or worse on hostile text. Past any limit, code is shown plain.
MAX_BLOCK_CHARACTERS = 8000
MAX_SECONDS_PER_TEXT = 0.2

_LANGUAGES = {
    *("Bash", "C", "C#", "C++", "CSS", "Dart", "Diff", "Docker", "Go", "Haskell", "HTML", "INI"),
    *("Java", "JavaScript", "JSON", "JSX", "Julia", "Kotlin", "Lua", "Makefile", "PHP", "Python"),
    *("PowerShell", "Ruby", "Rust", "S", "Scala", "SQL", "Swift", "TeX", "TOML", "TSX"),
    *("TypeScript", "XML", "YAML"),
}
# Pygments searches every installed package for a name that it does not know.
ALIASES = {
    alias
    for name, aliases, *_ in get_all_lexers(plugins=False)
    for alias in aliases
    if name in _LANGUAGES
}
# Lexers backtrack over long lines and long runs of white space.
_UNUSUAL = re.compile(r"^.{400}|\s{100}", re.MULTILINE)
_FORMATTER = HtmlFormatter(nowrap=True)


def plugin(parser: MarkdownIt) -> None:
    parser.add_render_rule("fence", _html)


def _html(
    _renderer: object, tokens: Sequence[Token], index: int, _options: object, env: EnvType
) -> str:
    """Markdown would hide what follows the opening fence. It becomes the block's label."""
    label, code = tokens[index].info.strip(), tokens[index].content
    html = _coloured(code, label.partition(" ")[0].lower(), env) or escape(code)
    attribute = f' data-language="{escape(label)}"' if label else ""
    return f"<pre{attribute}><code>{html}</code></pre>\n"


def _coloured(code: str, language: str, env: EnvType) -> str | None:
    seconds_left = env.get("colouring_seconds", MAX_SECONDS_PER_TEXT)
    if language not in ALIASES or seconds_left <= 0 or not _is_ordinary(code):
        return None
    lexer, pieces = _lexer(language), []
    deadline = time.thread_time() + seconds_left
    for piece in lexer.get_tokens(code):
        pieces.append(piece)
        if time.thread_time() > deadline:
            break
    env["colouring_seconds"] = deadline - time.thread_time()
    is_whole = "".join(text for _, text in pieces) == code
    return pygments.format(pieces, _FORMATTER) if is_whole else None


def _is_ordinary(code: str) -> bool:
    return len(code) <= MAX_BLOCK_CHARACTERS and not _UNUSUAL.search(code)


@cache
def _lexer(language: str) -> Lexer:
    return get_lexer_by_name(language, stripnl=False)
