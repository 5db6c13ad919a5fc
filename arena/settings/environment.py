"""Reads `RINGSIDE_*` variables. An empty one counts as unset; a faulty one is named."""

import math
import os
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import overload

from django.core.exceptions import ImproperlyConfigured
from limits import parse_many

_FLAGS = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(
    ("0", "false", "no", "off"), False
)


def refuse(name: str, expected: str) -> ImproperlyConfigured:
    # The value is left out: it may hold a password.
    return ImproperlyConfigured(f"RINGSIDE_{name} must be {expected}.")


def require_package(name: str, package: str) -> None:
    if find_spec(package) is None:
        raise ImproperlyConfigured(f'RINGSIDE_{name} needs `pip install ".[production]"`.')


def text(name: str, default: str = "") -> str:
    return os.environ.get(f"RINGSIDE_{name}", "").strip() or default


def items(name: str) -> list[str]:
    return [item.strip() for item in text(name).split(",") if item.strip()]


def flag(name: str, default: bool = False) -> bool:
    try:
        return _FLAGS[text(name, str(default)).lower()]
    except KeyError:
        raise refuse(name, "true or false") from None


def choice(name: str, options: Sequence[str], default: str) -> str:
    value = text(name, default).lower()
    if value not in options:
        raise refuse(name, f"one of {', '.join(options)}")
    return value


@overload
def number(name: str, default: float) -> float: ...
@overload
def number(name: str, default: None) -> float | None: ...
def number(name: str, default: float | None) -> float | None:
    if not text(name):
        return default
    try:
        value = float(text(name))
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise refuse(name, "a number above 0")
    return value


@overload
def count(name: str, default: int, *, least: int = 1) -> int: ...
@overload
def count(name: str, default: None, *, least: int = 1) -> int | None: ...
def count(name: str, default: int | None, *, least: int = 1) -> int | None:
    if not text(name):
        return default
    if not text(name).isdecimal() or int(text(name)) < least:
        raise refuse(name, f"a whole number, {least} or more")
    return int(text(name))


def rate(name: str, default: str) -> str:
    try:
        parse_many(text(name, default))
    except ValueError:
        raise refuse(name, f"a rate such as {default}") from None
    return text(name, default)


def home() -> Path:
    """The data folder, created on first use and private to its user."""
    data_folder = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share")
    folder = Path(text("HOME") or data_folder / "ringside").expanduser().resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise refuse("HOME", f"a writable folder ({folder}: {error.strerror})") from None
    return folder
