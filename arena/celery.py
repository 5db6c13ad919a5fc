"""The Celery application."""

import os
import sqlite3
from contextlib import suppress

from celery import Celery, signals
from kombu.transport.sqlalchemy import Transport as SQLTransport
from sqlalchemy import Engine, event

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "arena.settings")

# Set on the class, because this transport hands its options to SQLAlchemy, which refuses it.
SQLTransport.polling_interval = 0.2

app = Celery("ringside")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()


@signals.setup_logging.connect
def _keep_django_logging(**_: object) -> None:
    """A receiver's presence stops Celery from replacing the handlers in the settings."""


@event.listens_for(Engine, "connect")
def _tune_embedded_broker(connection: sqlite3.Connection, _record: object) -> None:
    """Only the broker uses SQLAlchemy. Its messages can be lost, so they skip the disk sync."""
    connection.execute("PRAGMA busy_timeout=30000")
    connection.execute("PRAGMA synchronous=NORMAL")
    # Refused while another process is making the same switch, which is as good.
    with suppress(sqlite3.OperationalError):
        connection.execute("PRAGMA journal_mode=WAL")
