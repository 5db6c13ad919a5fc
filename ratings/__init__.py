"""Ratings with intervals from pairwise votes. Arrays or records in, a table out."""

from ratings.battles import STYLE_FEATURES, Battles
from ratings.errors import InvalidInput
from ratings.rating import rate
from ratings.table import Row, Table

__all__ = ["STYLE_FEATURES", "Battles", "InvalidInput", "Row", "Table", "rate"]
