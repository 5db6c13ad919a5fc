import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from django.db import InterfaceError, OperationalError, connection, transaction

from arena.core.errors import Unavailable, cause_of

logger = logging.getLogger(__name__)

OUTAGES = (OperationalError, InterfaceError)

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


def release_connection() -> None:
    """For a request that is about to wait on a model."""
    if not connection.in_atomic_block:
        connection.close()


def explain_outage(error: Exception) -> Exception:
    """A database that is away, locked or full becomes a refusal. Other errors stay as they are."""
    if not isinstance(error, OUTAGES):
        return error
    logger.error("The database failed: %s", cause_of(error))
    return Unavailable("The arena's database is not available. Try again in a moment.")
