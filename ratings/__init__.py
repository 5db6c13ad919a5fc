"""Ratings with intervals from pairwise votes. Arrays or records in, a table out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ratings.battles import STYLE_FEATURES, Battles
    from ratings.errors import InvalidInput
    from ratings.rating import rate
    from ratings.table import Row, Table

__all__ = ["STYLE_FEATURES", "Battles", "InvalidInput", "Row", "Table", "rate"]

_MODULES = {
    "STYLE_FEATURES": "battles",
    "Battles": "battles",
    "InvalidInput": "errors",
    "Row": "table",
    "Table": "table",
    "rate": "rating",
}


def __getattr__(name: str) -> Any:
    """Loads on first use, so that `ratings.formats` does not wait for SciPy."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
