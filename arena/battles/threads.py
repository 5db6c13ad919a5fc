from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from asgiref.sync import sync_to_async
from django.db import connection

P = ParamSpec("P")
T = TypeVar("T")

# Channels would run every socket's queries on one thread, where one wait holds up all the others.
_executor = ThreadPoolExecutor(max_workers=4, thread_name_prefix="battles")


async def in_database_thread(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    def call() -> T:
        try:
            return function(*args, **kwargs)
        finally:
            # PostgreSQL's connection goes back to its pool. SQLite's costs more to open than most
            # of these calls do, so the thread keeps it.
            if connection.vendor != "sqlite" or connection.errors_occurred:
                connection.close()

    return await sync_to_async(call, thread_sensitive=False, executor=_executor)()
