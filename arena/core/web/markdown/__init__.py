"""The one place where a model's or a user's text becomes HTML. Show it inside `.prose`.

Where Markdown would drop something that was written, the rules here keep it. Each takes time in
proportion to the text, whatever it holds.
"""

import nh3
from django.utils.safestring import SafeString
from markdown_it import MarkdownIt

from arena.core.web.markdown import blocks, code, inline, mathml, maths
from arena.core.web.markdown.direction import mark_directions

_BLOCKS = {"p", "blockquote", "ul", "ol", "li", "div", "th", "td", "h3", "h4", "h5", "h6"}
_CLEANER = nh3.Cleaner(
    tags={"br", "hr", "a", "em", "strong", "s", "code", "pre", "span"}
    | {"table", "thead", "tbody", "tr", *_BLOCKS, *mathml.TAGS},
    attributes={
        "*": {"class", "dir"},
        "a": {"href", "title"},
        "ol": {"start"},
        "li": {"value"},
        "pre": {"data-language"},
        "div": {"tabindex"},
        "span": {"tabindex"},
        **dict.fromkeys(mathml.TAGS, mathml.ATTRIBUTES),
    },
    url_schemes={"http", "https", "mailto"},
    url_relative="deny",
    link_rel="nofollow noopener noreferrer",
)

# HTML stays text, and an image stays a link that loads nothing. Without references,
# a line such as "[Ann]: hello" is shown instead of being taken for a definition.
_PARSER = (
    MarkdownIt("js-default", {"html": False, "breaks": True})
    .disable(["image", "reference"])
    .use(blocks.plugin)
    .use(inline.plugin)
    .use(maths.plugin)
    .use(code.plugin)
)


def render_markdown(text: str) -> SafeString:
    tokens = _PARSER.parse(text)
    mark_directions(text, tokens)
    return SafeString(_CLEANER.clean(_PARSER.renderer.render(tokens, _PARSER.options, {})))
