"""LaTeX as MathML, which browsers typeset with no script."""

import re
from collections.abc import Callable

from math_core import LatexError, LatexToMathML

MAX_FORMULA_CHARACTERS = 4000

TAGS = {
    *("math", "mrow", "mi", "mn", "mo", "mtext", "mspace", "mstyle", "mpadded", "mphantom"),
    *("mfrac", "msqrt", "mroot", "menclose", "mtable", "mtr", "mtd"),
    *("msub", "msup", "msubsup", "munder", "mover", "munderover", "mmultiscripts", "mprescripts"),
}
ATTRIBUTES = {
    *("display", "displaystyle", "scriptlevel", "mathvariant", "notation", "columnspan"),
    *("accent", "accentunder", "form", "largeop", "movablelimits", "stretchy", "symmetric"),
    *("linethickness", "lspace", "rspace", "minsize", "maxsize", "width"),
}

_CONVERTER = LatexToMathML(allow_unreliable_rendering=True, fancy_error=False)
# A macro can grow without bound, and the others hide what was written.
_REFUSED = re.compile(r"\\(?:[a-z]*command|[gex]?def|let|Declare\w+|[hv]?phantom)(?![A-Za-z])")
_REWRITES: list[tuple[re.Pattern[str], Callable[[re.Match[str]], str]]] = [
    # A percentage, where LaTeX would see a comment.
    (re.compile(r"(\\.)|%"), lambda found: found[1] or r"\%"),
    # The converter would print the spacing of \\[2pt].
    (re.compile(r"\\\\\[[\d.]++(?:pt|mm|em|ex)\]"), lambda _: r"\\"),
    # Equations show the numbers that the model gave them, and no others.
    (re.compile(r"\\tag\{([^{}]*+)\}"), lambda found: rf"\qquad\text{{({found[1]})}}"),
    (re.compile(r"(\\(?:begin|end)\{(?:align|equation|gather))\}"), lambda found: found[1] + "*}"),
]
_STYLE = re.compile(r'(<\w+[^<>]*?) style="([^"<>]*+)"')
# Pages allow no inline style. These are the declarations that carry meaning.
_CLASSES = {
    "text-align: left": "align-left",
    "text-align: right": "align-right",
    "padding-left: 0": "joined-left",
    "padding-right: 0": "joined-right",
    **{f"border-{side}": f"rule-{side}" for side in ("top", "right", "bottom", "left")},
}


def typeset(latex: str, *, is_display: bool) -> str | None:
    """Unsanitised MathML, or None for a formula that is to be shown as it was written."""
    if len(latex) > MAX_FORMULA_CHARACTERS or _REFUSED.search(latex):
        return None
    for pattern, rewrite in _REWRITES:
        latex = pattern.sub(rewrite, latex)
    if r"\\" in latex.partition(r"\begin")[0] + latex.rpartition(r"\end")[2]:
        # Outside an environment, the lines would run together.
        latex = rf"\begin{{gathered}}{latex}\end{{gathered}}"
    try:
        mathml = _CONVERTER.convert_with_local_state(latex, displaystyle=is_display)
    except LatexError:
        return None
    return _STYLE.sub(_with_classes, mathml)


def _with_classes(found: re.Match[str]) -> str:
    classes = " ".join(name for style, name in _CLASSES.items() if style in found[2])
    return f'{found[1]} class="{classes}"' if classes else found[1]
