"""Loading a program's libraries without the garbage collector's help."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def long_lived_objects() -> Iterator[None]:
    """For a process's first imports. No collection looks at what they make, then or later.

    Those looks free next to nothing. They would take a third of a short command's time, and stall
    a server's streams for tens of milliseconds.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if was_enabled:
            gc.enable()
