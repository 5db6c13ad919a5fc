"""A running turn holds its battle for a few seconds at a time, so a killed process frees it."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db import Error as DatabaseError
from django.db import connection
from django.db.models import Expression, QuerySet
from django.db.models.functions import Now

from arena.battles.models import Battle, Turn
from arena.core.database import write_transaction
from arena.core.errors import Conflict

logger = logging.getLogger(__name__)

LEASE_SECONDS = 10.0
RENEW_EVERY_SECONDS = 2.0

_on_loss: dict[int, Callable[[], object]] = {}
_lock = threading.Lock()
_renewer: threading.Thread | None = None


def lease_expiry() -> Expression:
    # The database's clock is the only one that all machines share.
    return Now() + timedelta(seconds=LEASE_SECONDS)


def is_running(turn_id: int) -> bool:
    return Turn.objects.filter(
        pk=turn_id, state=Turn.State.REPLYING, battle__replying_until__gt=Now()
    ).exists()


def require_no_running_turn(battle: Battle) -> None:
    """Also voids a turn whose process has died. The caller holds the voter's lock."""
    if battle.replying_until is None:
        return
    if Battle.objects.filter(pk=battle.pk, replying_until__gt=Now()).exists():
        raise Conflict("Wait until both replies are complete.")
    interrupt_turn(battle, Turn.State.FAILED)


def interrupt_turn(battle: Battle, state: Turn.State) -> None:
    """The process that runs the turn finds out at its next renewal."""
    battle.turns.filter(state=Turn.State.REPLYING).update(state=state)
    Battle.objects.filter(pk=battle.pk).update(replying_until=None)


@contextmanager
def keeping_lease(turn_id: int, *, on_loss: Callable[[], object]) -> Iterator[None]:
    """`on_loss` is called on another thread if the turn was ended elsewhere."""
    global _renewer
    with _lock:
        _on_loss[turn_id] = on_loss
        if _renewer is None or not _renewer.is_alive():
            _renewer = threading.Thread(target=_keep_renewing, name="turn-leases", daemon=True)
            _renewer.start()
    try:
        yield
    finally:
        with _lock:
            del _on_loss[turn_id]


def _keep_renewing() -> None:
    """One write covers all of this process's turns."""
    while True:
        time.sleep(RENEW_EVERY_SECONDS)
        with _lock:
            turn_ids = list(_on_loss)
        if not turn_ids:
            continue
        try:
            lost = _renew(turn_ids)
        except DatabaseError as error:
            logger.warning("Could not renew the running turns: %s", error)
            continue
        finally:
            connection.close()
        with _lock:
            for turn_id in lost & _on_loss.keys():
                _on_loss[turn_id]()


@write_transaction()
def _renew(turn_ids: list[int]) -> set[int]:
    running = Turn.objects.filter(pk__in=turn_ids, state=Turn.State.REPLYING)
    battle_of = dict(running.values_list("pk", "battle"))
    # A locked row is being finished or voided just now; waiting for it could deadlock.
    held = Battle.objects.filter(pk__in=battle_of.values(), replying_until__isnull=False)
    free = list(held.select_for_update(skip_locked=True, no_key=True).values_list("pk", flat=True))
    Battle.objects.filter(pk__in=free).update(replying_until=lease_expiry())
    return set(turn_ids) - battle_of.keys()


def live_battles() -> QuerySet[Battle]:
    """Those whose replies are arriving."""
    return Battle.objects.filter(replying_until__gt=Now())


def is_replying() -> bool:
    """Whether any voter is waiting for a reply."""
    return live_battles().exists()
