"""Keeps one person from buying a rating, a retirement or a champion."""

from ratings.integrity.detector import Flag, find_riggers
from ratings.integrity.review import Review
from ratings.integrity.shifts import Dismissal, Shift
from ratings.integrity.sources import Trust, cap_networks

__all__ = ["Dismissal", "Flag", "Review", "Shift", "Trust", "cap_networks", "find_riggers"]
