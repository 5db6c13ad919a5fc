"""Database work that a request waits for only briefly, so that an outage does not stop answers."""

import asyncio
import contextvars
import logging
import time
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, TypeVar

from django.db import transaction

from arena.core.database import OUTAGES, in_database_thread
from arena.core.errors import cause_of

logger = logging.getLogger(__name__)

T = TypeVar("T")

PATIENCE_SECONDS = 3.0


@dataclass
class Knowledge:
    """Times are monotonic. `away_since` is set while the database fails or hangs."""

    changed_at: float = 0.0
    away_since: float | None = None


knowledge = Knowledge()
# The loop keeps only weak references to its tasks.
_tasks: set[asyncio.Task[Any]] = set()


def announce_change() -> None:
    """This process sees it with its next request, and the others within seconds."""
    transaction.on_commit(lambda: setattr(knowledge, "changed_at", time.monotonic()))


def in_background(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    # An empty context, as the request that started it may end first.
    task = asyncio.create_task(work, context=contextvars.Context())
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)
    return task


async def attempt(function: Callable[..., T], *args: object) -> T | None:
    """None if the database is away."""
    try:
        return await in_database_thread(function, *args)
    except OUTAGES as error:
        _note_outage(cause_of(error))
        return None


async def wait_briefly(task: asyncio.Task[Any]) -> None:
    """The task goes on in any case."""
    if knowledge.away_since is None:
        await asyncio.wait([task], timeout=PATIENCE_SECONDS)
        if not task.done():
            _note_outage(f"it took over {PATIENCE_SECONDS:g} s")


def _note_outage(cause: str) -> None:
    if knowledge.away_since is None:
        logger.error("The database failed, so the gateway uses what it last knew: %s", cause)
        knowledge.away_since = time.monotonic()
