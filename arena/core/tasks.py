import sqlite3
from contextlib import closing

from django.conf import settings
from django.core.management import call_command

from arena.core.jobs import job


@job(every_seconds=60)
def prune_embedded_broker() -> None:
    """The SQLAlchemy transport hides a message that it has delivered, and never deletes it."""
    if not settings.RINGSIDE_REDIS_URL:
        with closing(sqlite3.connect(settings.RINGSIDE_BROKER_FILE, timeout=30)) as broker, broker:
            broker.execute("DELETE FROM kombu_message WHERE NOT visible")


@job(queue="slow", every_seconds=3600)
def clear_expired_sessions() -> None:
    call_command("clearsessions")
