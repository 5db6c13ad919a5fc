"""The state of the database's tables."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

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
