"""A running turn holds its battle for a few seconds at a time, so a killed process frees it."""

from django.db.models import QuerySet
from django.db.models.functions import Now

from arena.battles.models import Battle, Turn
from arena.core.database import write_transaction
from arena.core.errors import Conflict
from arena.core.leases import lease_expiry

TURN_LEASE_SECONDS = 10.0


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


@write_transaction()
def renew_turns(turn_ids: list[int]) -> set[int]:
    """Returns those that were ended elsewhere."""
    running = Turn.objects.filter(pk__in=turn_ids, state=Turn.State.REPLYING)
    battle_of = dict(running.values_list("pk", "battle"))
    # A locked row is being finished or voided just now; waiting for it could deadlock.
    held = Battle.objects.filter(pk__in=battle_of.values(), replying_until__isnull=False)
    free = list(held.select_for_update(skip_locked=True, no_key=True).values_list("pk", flat=True))
    Battle.objects.filter(pk__in=free).update(replying_until=lease_expiry(TURN_LEASE_SECONDS))
    return set(turn_ids) - battle_of.keys()


def live_battles() -> QuerySet[Battle]:
    """Those whose replies are arriving."""
    return Battle.objects.filter(replying_until__gt=Now())


def is_replying() -> bool:
    """Whether any voter is waiting for a reply."""
    return live_battles().exists()
