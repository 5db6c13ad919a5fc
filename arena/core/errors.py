"""Refusals. Services raise them; pages, the API and the command line each show them their way."""

from collections.abc import Mapping
from typing import Any


class Refusal(Exception):
    """Its message is written for the user, and is safe to show."""

    status = 400


class InvalidInput(Refusal):
    def __init__(self, faults: Mapping[str, Any]) -> None:
        """`faults` maps each field to a message, a list of them, or the faults of its parts."""
        self.faults = _as_lists(faults)
        super().__init__(" ".join(describe_faults(self.faults)))


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class RateLimited(Refusal):
    status = 429

    def __init__(self, message: str, *, retry_after_seconds: int) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds


class ModelFailed(Refusal):
    status = 502


class Unavailable(Refusal):
    status = 503


class ModelTimedOut(ModelFailed):
    status = 504


def describe_faults(faults: Any, path: str = "") -> list[str]:
    """One line for each message of a nested set of faults, led by its field's dotted name."""
    if isinstance(faults, Mapping):
        parts = [(f"{path}.{name}" if path else str(name), part) for name, part in faults.items()]
    elif isinstance(faults, list):
        parts = [(path, part) for part in faults]
    else:
        return [f"{path}: {faults}" if path else str(faults)]
    return [line for name, part in parts for line in describe_faults(part, name)]


def _as_lists(faults: Any) -> Any:
    if isinstance(faults, Mapping):
        return {name: _as_lists(part) for name, part in faults.items()}
    return [faults] if isinstance(faults, str) else faults


def cause_of(error: BaseException) -> str:
    """An error's text on one line. A database driver's spans several."""
    return " ".join(str(error).split())
