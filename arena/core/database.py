import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from django.db import connection, transaction

_sqlite_writer = threading.RLock()


@contextmanager
def write_transaction() -> Iterator[None]:
    """`transaction.atomic` for code that writes. Also works as a decorator, with parentheses.

    SQLite has one writer, and the others sleep for longer and longer. Queueing this process's
    threads on a lock instead keeps the slowest of them quick.
    """
    turn = _sqlite_writer if connection.vendor == "sqlite" else nullcontext()
    with turn, transaction.atomic():
        yield
