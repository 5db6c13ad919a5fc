"""The `{{macros}}` of the Character Card V3 specification. Any other stays as it is."""

import re
from collections.abc import Callable
from random import Random

MAX_DEPTH = 20

_BRACES = re.compile(r"(\{\{(?!\{)|\}\})")
_COMMENT = re.compile(r"\s*(?://|(?:comment|hidden_key)\s*:)", re.IGNORECASE)
_COMMA = re.compile(r"(?<!\\),")
_DIE = re.compile(r"\s*[dD]?([1-9][0-9]{0,8})\s*")
# A name's own commas must not part the options of the macro around it.
_SHIELD = "\0"


def without_comments(text: str) -> str:
    return _replace(text, lambda macro: "" if _COMMENT.match(macro) else None)


def fill_in(text: str, *, char: str, user: str, rng: Random | None = None) -> str:
    """Without `rng`, a text always draws the same, as `pick` does in any case."""
    names, steady = {"char": char, "user": user}, Random(text.encode(errors="replace"))

    def value(macro: str) -> str | None:
        word, colon, argument = macro.partition(":")
        word = word.strip().lower()
        if _COMMENT.match(macro):
            return ""
        if not colon:
            return names[word].replace(",", _SHIELD) if word in names else None
        if word in ("random", "pick"):
            return (rng if rng and word == "random" else steady).choice(_options(argument))
        if word == "roll" and (die := _DIE.fullmatch(argument.removeprefix(":"))):
            return str((rng or steady).randint(1, int(die[1])))
        return argument[::-1] if word == "reverse" else None

    return _replace(text, value).replace(_SHIELD, ",")


def _options(argument: str) -> list[str]:
    argument = argument.removeprefix(":")
    # SillyTavern also writes {{random::a::b}}.
    options = argument.split("::") if "::" in argument else _COMMA.split(argument)
    return [option.replace("\\,", _SHIELD).strip() for option in options]


def _replace(text: str, value: Callable[[str], str | None]) -> str:
    """Inner macros first. `value` is given what stands between the braces."""
    levels: list[list[str]] = [[]]
    for piece in _BRACES.split(text):
        if piece == "{{" and len(levels) <= MAX_DEPTH:
            levels.append([])
        elif piece == "}}" and len(levels) > 1:
            macro = "".join(levels.pop())
            result = value(macro)
            levels[-1].append(f"{{{{{macro}}}}}" if result is None else result)
        else:
            levels[-1].append(piece)
    return "{{".join(map("".join, levels))
