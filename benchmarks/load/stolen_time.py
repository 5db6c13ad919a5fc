"""A shared host can take a machine's cores away in mid-trial, which no server can help."""

import sys
from collections.abc import Callable
from typing import TypeVar

import psutil

MOST_STOLEN_PERCENT = 3
TRIES = 4

T = TypeVar("T")


def undisturbed(trial: Callable[[], T], *, stands: Callable[[T], bool] = lambda _: False) -> T:
    """Repeats a trial that lost time to the host, unless its result `stands` in spite of that."""
    for _ in range(TRIES):
        psutil.cpu_times_percent()
        result = trial()
        stolen = getattr(psutil.cpu_times_percent(), "steal", 0)
        if stolen <= MOST_STOLEN_PERCENT or stands(result):
            return result
        print(f"    the host took {stolen:.0f}% of the time", file=sys.__stderr__, flush=True)
    print("    no try was undisturbed, so do not trust this figure", flush=True)
    return result
