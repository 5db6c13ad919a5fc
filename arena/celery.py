"""The Celery application."""

import os
import sqlite3

from celery import Celery, signals
from kombu.transport.sqlalchemy import Transport as SQLTransport
from sqlalchemy import Engine, event
from sqlalchemy.exc import SQLAlchemyError

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "arena.settings")

# Set on the class, because this transport hands its options to SQLAlchemy, which refuses it.
SQLTransport.polling_interval = 0.2
# A worker connects again after these. Any other error would end it.
SQLTransport.connection_errors = (SQLAlchemyError,)

app = Celery("ringside")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()


@signals.setup_logging.connect
def _keep_django_logging(**_: object) -> None:
    """A receiver's presence stops Celery from replacing the handlers in the settings."""


@event.listens_for(Engine, "connect")
def tune_embedded_broker(connection: sqlite3.Connection, _record: object = None) -> None:
    """Only the broker uses SQLAlchemy. Its messages can be lost, so they skip the disk sync.

    With no journal beside it, the file can be replaced while other processes have it open.
    """
    connection.execute("PRAGMA synchronous=OFF")
    connection.execute("PRAGMA journal_mode=MEMORY")
