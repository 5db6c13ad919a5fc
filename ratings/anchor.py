"""An anchor as people write it. Settings load this, so it needs no NumPy."""

_FURTHEST_RATING = 100_000


def parse_anchor(text: str) -> tuple[str, float]:
    """From `NAME=RATING`, where the name may hold `=` too. Raises `ValueError`."""
    name, _, number = text.rpartition("=")
    if not name.strip() or not abs(rating := float(number)) <= _FURTHEST_RATING:
        raise ValueError(f"{text!r} is not NAME=RATING")
    return name.strip(), rating
