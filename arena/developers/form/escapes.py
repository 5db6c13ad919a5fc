r"""A formatter's line breaks matter and cannot be seen, so pages write them as `\n`."""

import re

_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_CHARACTERS = {written: character for character, written in _ESCAPES.items()}


def escape(text: str) -> str:
    return "".join(_ESCAPES.get(character, character) for character in text)


def unescape(text: str) -> str:
    return re.sub(r"\\[\\nrt]", lambda match: _CHARACTERS[match[0]], text)
