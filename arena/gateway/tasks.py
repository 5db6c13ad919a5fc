from arena.core.jobs import job
from arena.gateway.privacy import erase_expired_replies
from arena.gateway.succession import fill_empty_seat


@job(every_seconds=2)
def seat_champion() -> None:
    fill_empty_seat()


@job(queue="slow", every_seconds=600)
def enforce_retention() -> None:
    erase_expired_replies()
