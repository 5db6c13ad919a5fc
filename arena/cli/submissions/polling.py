"""Asking the API again and again, through a restart of the arena."""

import math
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from arena.cli.submissions.api_client import ArenaAway

T = TypeVar("T")

# The arena's work outlives a restart of the site, so following it does too.
MAX_AWAY_SECONDS = 120


def poll(read: Callable[[], T], *, every_seconds: float, deadline: float = math.inf) -> Iterator[T]:
    """Endless readings. It waits for an arena that has answered before, but not past `deadline`."""
    answered_at = -math.inf
    while True:
        try:
            reading = read()
        except ArenaAway:
            if time.monotonic() > min(answered_at + MAX_AWAY_SECONDS, deadline):
                raise
        else:
            answered_at = time.monotonic()
            yield reading
        time.sleep(every_seconds)
