from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from channels.db import database_sync_to_async

P = ParamSpec("P")
T = TypeVar("T")

# Channels would run every socket's queries on one thread, where one wait holds up all the others.
_executor = ThreadPoolExecutor(max_workers=4, thread_name_prefix="battles")


async def in_database_thread(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    call = database_sync_to_async(function, thread_sensitive=False, executor=_executor)
    return await call(*args, **kwargs)
