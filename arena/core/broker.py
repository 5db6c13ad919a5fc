"""The embedded broker: a SQLite file of messages, any of which may be lost (see `jobs`)."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from django.conf import settings
from filelock import FileLock
from kombu import Queue
from sqlalchemy.exc import SQLAlchemyError

from arena.celery import app, tune_embedded_broker
from arena.core.errors import cause_of
from arena.core.jobs import QUEUES

logger = logging.getLogger(__name__)


def repair_broker() -> None:
    """Puts a new file in place of one that is missing, damaged or locked. A sound one stays."""
    if settings.RINGSIDE_REDIS_URL:
        return
    path: Path = settings.RINGSIDE_BROKER_FILE
    try:
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                _replace(path)
            elif fault := _fault():
                logger.warning("The broker's file is replaced: %s", fault)
                _replace(path)
    except (OSError, SQLAlchemyError) as error:
        # Such as a full disk. The scheduler tries again whenever a message fails.
        logger.debug("The broker's file could not be made: %s", cause_of(error))


def prune_broker() -> None:
    """The transport hides a message that it has delivered, and never deletes it."""
    with _locked_broker() as broker:
        broker.execute("DELETE FROM kombu_message WHERE NOT visible")


@contextmanager
def _locked_broker() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(settings.RINGSIDE_BROKER_FILE)) as broker, broker:
        tune_embedded_broker(broker)
        broker.execute("BEGIN EXCLUSIVE")
        yield broker


def _fault() -> str | None:
    try:
        with _locked_broker() as broker:
            [(verdict,)] = broker.execute("PRAGMA integrity_check(1)")
            queues = {name for (name,) in broker.execute("SELECT name FROM kombu_queue")}
            broker.execute("SELECT 1 FROM kombu_message LIMIT 1").fetchall()
    except sqlite3.Error as error:
        return cause_of(error)
    if verdict != "ok":
        return " ".join(verdict.split())
    return None if queues >= set(QUEUES) else "a queue is missing"


def _replace(path: Path) -> None:
    """The file arrives with its queues, which the roles would otherwise race to create."""
    with TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder) / path.name
        with app.connection_for_write(f"sqla+sqlite:///{draft}") as connection:
            for name in QUEUES:
                Queue(name, channel=connection.default_channel).declare()
        for suffix in ("-journal", "-wal", "-shm"):
            path.with_name(path.name + suffix).unlink(missing_ok=True)
        draft.replace(path)
