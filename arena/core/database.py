"""Transactions, outages, text search and the state of the tables."""

import logging
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext
from functools import reduce
from operator import or_
from typing import ParamSpec, TypeVar

from channels.db import database_sync_to_async
from django.conf import settings
from django.core.management import call_command
from django.db import (
    InterfaceError,
    OperationalError,
    close_old_connections,
    connection,
    transaction,
)
from django.db.migrations.executor import MigrationExecutor
from django.db.models import Q
from filelock import FileLock

from arena.core.errors import Unavailable, cause_of

logger = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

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


async def in_database_thread(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """For code on the event loop that no request surrounds: sockets and running turns."""
    # By default Channels runs all their queries on one thread, where one wait holds up the rest.
    return await database_sync_to_async(function, thread_sensitive=False)(*args, **kwargs)


def release_connection() -> None:
    """Gives PostgreSQL's connection back to its pool, before a wait on a model."""
    if not connection.in_atomic_block:
        close_old_connections()


def empty_write_ahead_log() -> None:
    """SQLite's log keeps old pages, and with them deleted text, until it is cut to nothing."""
    if connection.vendor != "sqlite":
        return
    # Writers wait while this waits for readers, so it gives up quickly and is tried again later.
    with closing(sqlite3.connect(connection.settings_dict["NAME"], timeout=0.1)) as database:
        database.execute("PRAGMA wal_checkpoint(PASSIVE)")
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def explain_outage(error: Exception) -> Exception:
    """A database that is away, locked or full becomes a refusal. Other errors stay as they are."""
    if not isinstance(error, OUTAGES):
        return error
    logger.error("The database failed: %s", cause_of(error))
    return Unavailable("The arena's database is not available. Try again in a moment.")


def containing(text: str, fields: Iterable[str]) -> Q:
    """Rows with this text, in any letter case, in one of these fields."""
    return reduce(or_, (Q(**{f"{name}__icontains": text}) for name in fields))


_LOCK_NUMBER = 0x4D494752  # "MIGR"


def has_pending_migrations() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def migrate() -> None:
    with schema_lock():
        if has_pending_migrations():
            call_command("migrate", verbosity=0, skip_checks=True)


@contextmanager
def schema_lock() -> Iterator[None]:
    """Processes that start together change the tables one at a time, on any number of machines."""
    if connection.vendor != "postgresql":
        with FileLock(settings.RINGSIDE_HOME / "migrate.lock"):
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [_LOCK_NUMBER])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [_LOCK_NUMBER])
