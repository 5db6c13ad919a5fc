"""Declaring and queueing Celery tasks.

The database says what is to be done, and a periodic task finds it. A message only makes that
sooner, so one that is lost delays work and never loses it.
"""

import logging
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, Literal, get_args

from celery import Task
from django.db import transaction

from arena.celery import app
from arena.core.database import OUTAGES
from arena.core.errors import cause_of

logger = logging.getLogger(__name__)

# Ratings and the reconciler never wait behind a download or an evaluation.
Queue = Literal["quick", "slow"]
QUEUES: tuple[Queue, ...] = get_args(Queue)


def job(
    *, queue: Queue = "quick", every_seconds: float | None = None
) -> Callable[[Callable[..., Any]], Task]:
    def register(function: Callable[..., Any]) -> Task:
        name = f"{function.__module__}.{function.__name__}"
        if every_seconds is not None:
            app.conf.beat_schedule[name] = {
                "task": name,
                "schedule": every_seconds,
                # Ticks that piled up while no worker ran are dropped.
                "options": {"queue": queue, "expires": max(every_seconds, 10)},
            }
        return app.task(name=name)(_outlasting_outages(function))

    return register


def _outlasting_outages(function: Callable[..., Any]) -> Callable[..., None]:
    @wraps(function)
    def run(*arguments: object) -> None:
        try:
            function(*arguments)
        except OUTAGES as error:
            cause = cause_of(error)
            logger.error("The database failed, so %s is put off: %s", function.__name__, cause)

    return run


def enqueue(task_name: str, *arguments: object, queue: Queue = "quick") -> None:
    """Queues a task after the commit. It goes by name, as tasks import the services they call."""
    transaction.on_commit(partial(_publish, task_name, arguments, queue))


def _publish(task_name: str, arguments: tuple[object, ...], queue: Queue) -> None:
    try:
        # Not one from the pool, where a connection that has failed once may fail for ever.
        with app.connection_for_write() as connection:
            options = {"queue": queue, "ignore_result": True, "retry": False}
            app.send_task(task_name, arguments, connection=connection, **options)
    except Exception as error:  # Each broker has its own exceptions, and none may undo a commit.
        logger.warning("Could not queue %s; it will be found later: %s", task_name, error)
