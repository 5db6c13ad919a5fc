import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection

from arena.core.database import write_transaction


@contextmanager
def yielding_transaction() -> Iterator[None]:
    """One of a long run of write transactions, after which live votes get their turn.

    SQLite's waiting writers poll and do not queue, so they get in only while the lock lies free.
    """
    with write_transaction():
        locked_at = time.monotonic()
        yield
    if connection.vendor == "sqlite":
        time.sleep(time.monotonic() - locked_at)
