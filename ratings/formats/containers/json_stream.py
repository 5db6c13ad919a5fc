"""JSON arrays and JSON Lines, read one object at a time."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from ratings.formats import limits
from ratings.formats.containers.source import CHUNK_BYTES
from ratings.formats.errors import FormatError, bad_value
from ratings.formats.fields import Fields, field_names

# Between objects: space, commas, and the comments and code fences that come with pasted text.
_FILLER = r"(?:[\s,\ufeff]++|(?://|```)[^\r\n]*+)*+"
_GAP = re.compile(_FILLER)
_OPENING = re.compile(_FILLER + r"(?:\{|\[" + _FILLER + r"(?:[{\[\]\"]|\d+\s*,|\Z))")
_LONGEST_TOKEN = 16  # An error this near the end of the buffer may only be a value cut in two.
_decode = json.JSONDecoder().raw_decode


def looks_like_json(preview: str) -> bool:
    return _OPENING.match(preview) is not None


def read_json(text: TextIO) -> Iterator[tuple[int, Fields]]:
    """An array's objects are numbered by position, and the others by line."""
    scanner = _Scanner(text)
    row = 0
    in_array = False
    while character := scanner.peek():
        if character == ("]" if in_array else "["):
            in_array = not in_array
            scanner.position += 1
            continue
        row = row + 1 if in_array else max(row + 1, scanner.line())
        try:
            value = scanner.value()
        except FormatError as error:
            raise error.at("", row) from None
        if not isinstance(value, dict):
            raise bad_value("the row", value, "not a JSON object").at("", row)
        labels = tuple(value)
        names = field_names(labels)
        yield row, value if names == labels else dict(zip(names, value.values(), strict=True))
    if in_array:
        raise FormatError("the JSON array never ends, so the file is cut short", row=row + 1)


def parse_json(text: str) -> Any:
    """One JSON value inside a cell."""
    try:
        return _decode_within_limits(text, 0)[0]
    except json.JSONDecodeError as error:
        raise bad_value("a cell", text, f"not valid JSON ({error.msg})") from None


def _decode_within_limits(text: str, start: int) -> tuple[Any, int]:
    try:
        value, end = _decode(text, start)
    except RecursionError:
        raise _too_deep() from None
    except json.JSONDecodeError:
        raise
    except ValueError:
        raise FormatError("a number has too many digits") from None
    if text.count("[", start, end) + text.count("{", start, end) > limits.MAX_NESTING:
        _check_nesting(value)
    return value, end


def _check_nesting(value: Any) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(limits.MAX_NESTING):
        groups = (item.values() if isinstance(item, dict) else item for item in level)
        level = [child for group in groups for child in group if isinstance(child, dict | list)]
        if not level:
            return
    raise _too_deep()


def _too_deep() -> FormatError:
    return FormatError(f"nested deeper than the limit of {limits.MAX_NESTING} levels")


class _Scanner:
    def __init__(self, text: TextIO) -> None:
        self._text = text
        self._buffer = ""
        self.position = 0
        self._line = 1
        self._counted = 0

    def line(self) -> int:
        self._line += self._buffer.count("\n", self._counted, self.position)
        self._counted = self.position
        return self._line

    def peek(self) -> str:
        """Move to the next character that matters; empty at the end of the file."""
        while True:
            end = _GAP.match(self._buffer, self.position).end()  # type: ignore[union-attr]
            if end + _LONGEST_TOKEN < len(self._buffer) or not self._extend():
                self.position = end
                return self._buffer[end : end + 1]

    def value(self) -> Any:
        while True:
            try:
                value, self.position = _decode_within_limits(self._buffer, self.position)
            except json.JSONDecodeError as error:
                near_end = error.pos + _LONGEST_TOKEN > len(self._buffer)
                if (near_end or error.msg.startswith("Unterminated")) and self._extend():
                    continue
                near = self._buffer[max(error.pos - 30, self.position) : error.pos + 20]
                raise FormatError(f"not valid JSON near {near!r} ({error.msg})") from None
            return value

    def _extend(self) -> bool:
        """Double the unread text, so that a long value is parsed again only a few times."""
        limit = limits.MAX_ROW_CHARACTERS
        unread = len(self._buffer) - self.position
        if unread > limit:
            raise FormatError(f"a row is longer than the limit of {limit:,} characters")
        more = self._text.read(min(max(CHUNK_BYTES, unread), limit + 1 - unread))
        if more:
            self.line()
            self._buffer = self._buffer[self.position :] + more
            self.position = self._counted = 0
        return bool(more)
