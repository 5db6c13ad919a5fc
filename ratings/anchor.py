"""An anchor as people write it. Settings load this, so it needs no NumPy."""

import sys


def parse_anchor(text: str, furthest: float = sys.float_info.max) -> tuple[str, float]:
    """From `NAME=RATING`, where the name may hold `=` too. Raises `ValueError`."""
    name, _, number = text.rpartition("=")
    if not name.strip() or not abs(rating := float(number)) <= furthest:
        raise ValueError(f"{text!r} is not NAME=RATING")
    return name.strip(), rating
