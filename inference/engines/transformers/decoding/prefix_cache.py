from dataclasses import dataclass
from typing import Generic, TypeVar

Value = TypeVar("Value")


@dataclass(eq=False)
class _Entry(Generic[Value]):
    tokens: list[int]
    value: Value
    size_bytes: int
    scope: str


class PrefixCache(Generic[Value]):
    """Values found by the longest shared run of first tokens. The least recently used go first.

    A value is found only in the scope that it was added in. All scopes share the capacity.
    """

    def __init__(self, capacity_bytes: int) -> None:
        self.capacity_bytes = capacity_bytes
        self._entries: list[_Entry[Value]] = []

    @property
    def size_bytes(self) -> int:
        return sum(entry.size_bytes for entry in self._entries)

    def find(self, tokens: list[int], scope: str = "") -> tuple[int, Value | None]:
        """How many of the first tokens are known, and the value that holds them."""
        matches = [(_shared_length(e.tokens, tokens), e) for e in self._entries if e.scope == scope]
        length, best = max(reversed(matches), key=lambda match: match[0], default=(0, None))
        if best is None or not length:
            return 0, None
        self._entries.remove(best)
        self._entries.append(best)
        return length, best.value

    def add(self, tokens: list[int], value: Value, size_bytes: int, scope: str = "") -> None:
        if size_bytes > self.capacity_bytes or self.find(tokens, scope)[0] == len(tokens):
            return
        # A conversation's new turn holds all that its earlier turns did.
        self._entries = [
            e for e in self._entries if e.scope != scope or e.tokens != tokens[: len(e.tokens)]
        ]
        self._entries.append(_Entry(tokens, value, size_bytes, scope))
        while self.size_bytes > self.capacity_bytes:
            del self._entries[0]


def _shared_length(first: list[int], second: list[int]) -> int:
    differences = (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))
