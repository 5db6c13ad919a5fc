from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection

from arena.core.database import write_transaction

_LOCK_NUMBER = 0x52494E47  # "RING"


@contextmanager
def roster_lock() -> Iterator[None]:
    """A transaction in which nobody else changes which submissions and servers run.

    Ids, quotas, helpers and capacity are rules over many rows. Changes are rare and take
    milliseconds, so one lock serves them all, and no order of row locks can deadlock.
    SQLite's single writer is that lock already.
    """
    with write_transaction():
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK_NUMBER])
        yield
