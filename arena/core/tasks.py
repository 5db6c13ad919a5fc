from django.conf import settings
from django.core.management import call_command

from arena.core.broker import prune_broker
from arena.core.database import empty_write_ahead_log
from arena.core.jobs import job


@job(every_seconds=60)
def prune_embedded_broker() -> None:
    if not settings.RINGSIDE_REDIS_URL:
        prune_broker()


@job(every_seconds=15)
def checkpoint() -> None:
    empty_write_ahead_log()


@job(queue="slow", every_seconds=3600)
def clear_expired_sessions() -> None:
    call_command("clearsessions")
