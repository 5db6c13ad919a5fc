"""Calling the ORM from the event loop."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from asgiref.sync import sync_to_async
from django.db import connection

P = ParamSpec("P")
T = TypeVar("T")


class DatabaseThreads:
    """A thread is started only when none is idle."""

    def __init__(self, name: str, *, most: int) -> None:
        self._executor = ThreadPoolExecutor(max_workers=most, thread_name_prefix=name)

    async def __call__(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        def call() -> T:
            try:
                return function(*args, **kwargs)
            finally:
                # PostgreSQL's connection goes back to its pool. SQLite's costs more to open than
                # most of these calls do, so the thread keeps it.
                if connection.vendor != "sqlite" or connection.errors_occurred:
                    connection.close()

        return await sync_to_async(call, thread_sensitive=False, executor=self._executor)()


# Channels would run every socket's queries on one thread, where one wait holds up all the others.
in_database_thread = DatabaseThreads("database", most=4)
