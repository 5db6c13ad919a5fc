"""Field names, which people and programs spell in many ways."""

import re
import unicodedata
from collections.abc import Collection, Container, Iterable, Sequence, Set
from functools import lru_cache
from typing import Any

from ratings.formats.errors import bad_value

Fields = dict[str, Any]
# A table's header holds every name of one of these. The most usual comes first.
Headers = Sequence[Set[str]]


def field_name(label: str) -> str:
    """`Model A`, `model-a` and `modelA` are all `model_a`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", label))
    name = "_".join(re.findall(r"[^\W_]+", words.casefold()))
    return {"modela": "model_a", "modelb": "model_b"}.get(name, name)


@lru_cache(maxsize=64)
def field_names(labels: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(field_name, labels))


def describe_missing(names: Collection[str], headers: Headers) -> str:
    """Against the nearest header. One name in common may be chance, so it takes two."""
    near = [header for header in headers if len(header & set(names)) > 1]
    nearest = min(near, key=lambda h: len(h - set(names)) / len(h), default=headers[0])
    found = ", ".join([name[:40] for name in names if name][:12])
    return f"has {found or 'nothing'}, but no {', '.join(sorted(nearest - set(names)))}"


def refuse_repeats(names: Iterable[str], wanted: Container[str] | None) -> None:
    seen = set()
    for name in names:
        if name in seen and name and (wanted is None or name in wanted):
            raise bad_value("a column's name", name, "which another column has too; rename one")
        seen.add(name)
