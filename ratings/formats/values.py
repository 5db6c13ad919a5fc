"""Single values, read alike whether a container typed them or left them as text."""

import math
import re
import unicodedata
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from itertools import product
from typing import Any

from ratings.formats import limits
from ratings.formats.containers.json_stream import parse_json
from ratings.formats.errors import bad_value
from ratings.formats.fields import Fields

_TRUTH = {
    **dict.fromkeys(["true", "t", "yes", "y", "wahr", "vrai", "verdadero"], True),
    **dict.fromkeys(["false", "f", "no", "n", "falsch", "faux", "falso"], False),
}
_INVISIBLE = re.compile("[\0\u200b\ufeff]")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.'’\s])\d{3}(?:\1\d{3})*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# 1973. A smaller number is a date's digits, a spreadsheet's count of days, or a duration.
_EARLIEST_SECONDS = 1e8
_LATEST_SECONDS = 1e10  # The year 2286. A larger count is in a finer unit, or is no Unix time.
# As Unix time in milliseconds, these would be in 1976 or after 2500.
_COMPACT_TIME = re.compile(r"(?:19|20)\d{10}(?:\d\d)?")
_TWELVE_HOUR = re.compile(r"(?<= )(0?[1-9]|1[0-2])((?::\d\d){0,2})\s*([ap])\.?m\.?", re.IGNORECASE)
_NAMED_MONTHS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_CLOCKS = ("", " %H:%M", " %H:%M:%S")
_SHORT_DATE = re.compile(r"(\d{1,4})([./-])(\d{1,2})\2(\d{1,4})(?:[ T,]+(.*))?")


def is_empty(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


def first_filled(fields: Fields, names: tuple[str, ...]) -> str | None:
    for name in names:
        if name in fields and not is_empty(fields[name]):
            return name
    return None


def whole_text(text: str) -> str:
    """Text that can be stored: arena dumps hold emoji cut in half."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def label(value: Any, field: str) -> str:
    """A short text without the differences that nobody can see. Empty where there is none."""
    if isinstance(value, str):
        return value.strip() if value.isascii() and "\0" not in value else _tidy(value)
    if is_empty(value):
        return ""
    if isinstance(value, float):
        return str(int(value) if value.is_integer() else value)
    if isinstance(value, int):
        return str(value)
    raise bad_value(field, value, "not text")


def _tidy(text: str) -> str:
    text = _INVISIBLE.sub("", whole_text(text)).replace("\xa0", " ")
    return unicodedata.normalize("NFC", text).strip()


def model_name(value: Any, field: str) -> str:
    return _text_name(value, field) if isinstance(value, str) else _name(value, field)


def _name(value: Any, field: str) -> str:
    if isinstance(value, float):
        raise bad_value(field, value, "a number that may have lost digits; put the name in quotes")
    name = label(value, field)
    if not name:
        raise bad_value(field, None, "")
    if len(name) > limits.MAX_NAME_CHARACTERS:
        raise bad_value(field, name, f"over the limit of {limits.MAX_NAME_CHARACTERS} characters")
    return name


_text_name = lru_cache(maxsize=2**15)(_name)


def number(value: Any, field: str) -> float:
    if isinstance(value, str | int | float | Decimal):
        with suppress(ValueError, OverflowError):
            result = float(value.replace(",", ".") if isinstance(value, str) else value)
            if math.isfinite(result):
                return result
    raise bad_value(field, value, "not a number")


def amount(value: Any, field: str) -> float:
    """A number of things, so a comma before three digits separates thousands."""
    if isinstance(value, str) and (grouped := _GROUPED.fullmatch(value.strip())):
        if value.count(".") == 1:
            raise bad_value(field, value, "which may be thousands or a fraction; use only digits")
        return number(value.replace(grouped[1], ""), field)
    return number(value, field)


def truth(value: Any, field: str) -> bool:
    if isinstance(value, bool):
        return value
    if isinstance(value, str) and (word := value.strip().casefold()) in _TRUTH:
        return _TRUTH[word]
    with suppress(ValueError):
        if (digit := number(value, field)) in (0, 1):
            return digit == 1
    raise bad_value(field, value, "neither true (1) nor false (0)")


def nested(value: Any, kind: type, field: str) -> Any:
    """A list or a dictionary, which a table holds as JSON. Empty where there is none."""
    if is_empty(value):
        return kind()
    parsed = parse_json(value.strip()) if isinstance(value, str) else value
    if parsed is None:
        return kind()
    if not isinstance(parsed, kind):
        raise bad_value(field, value, f"not a JSON {'array' if kind is list else 'object'}")
    return parsed


def moment(value: Any, field: str) -> datetime:
    """Unix time in any unit, or a date. Without a zone it is UTC."""
    with suppress(OverflowError):
        parsed = _as_datetime(value, field)
        if parsed is not None:
            return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)
    raise bad_value(field, value, "not a time; write it like 2024-10-27 or 2024-10-27T14:05:00Z")


def _as_datetime(value: Any, field: str) -> datetime | None:
    if isinstance(value, date):
        return datetime.fromisoformat(value.isoformat())
    with suppress(ValueError):
        if (count := number(value, field)) >= _EARLIEST_SECONDS:
            return _from_number(count)
    text = _as_iso(label(value, field).removesuffix(" UTC"), field)
    with suppress(ValueError):
        return datetime.fromisoformat(_TWELVE_HOUR.sub(_as_24_hours, text))
    text = _TWELVE_HOUR.sub(_as_24_hours, text.replace(",", " "))
    for day, clock in product(_NAMED_MONTHS, _CLOCKS):
        with suppress(ValueError):
            return datetime.strptime(text, day + clock).replace(tzinfo=UTC)
    return None


def _from_number(count: float) -> datetime | None:
    if _COMPACT_TIME.fullmatch(digits := str(int(count))):
        with suppress(ValueError):
            return datetime.fromisoformat(f"{digits[:8]}T{digits[8:]}")
        return None
    while count > _LATEST_SECONDS:
        count /= 1000
    return _EPOCH + timedelta(seconds=count) if count >= _EARLIEST_SECONDS else None


def _as_24_hours(clock: re.Match[str]) -> str:
    hour, minutes, half = clock.groups()
    return f"{int(hour) % 12 + (12 if half in 'pP' else 0):02}{minutes or ':00'}"


def _as_iso(text: str, field: str) -> str:
    match = _SHORT_DATE.fullmatch(text)
    if not match:
        return text
    first, separator, second, third, clock = match.groups()
    if len(first) == 4:
        year, month, day = first, second, third
    elif separator == "." or int(first) > 12 or int(first) == int(second):
        day, month, year = first, second, third
    elif int(second) > 12:
        month, day, year = first, second, third
    else:
        raise bad_value(field, text, "which may be day or month first; write it like 2024-10-27")
    clock = re.sub(r"^\d:", r"0\g<0>", clock or "00:00")
    return f"{year}-{int(month):02}-{int(day):02} {clock}"
