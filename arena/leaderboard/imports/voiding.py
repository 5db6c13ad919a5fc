"""Taking a whole import out of the ratings, and putting it back.

The import's row changes at once. Its votes follow a few thousand at a time, so that live votes do
not wait, and a worker goes on if this process is killed.
"""

from django.db.models import Case, F, Value, When
from django.utils import timezone

from arena.accounts.access import require_operator
from arena.accounts.models import User
from arena.battles.models import Exclusion, VoteChange
from arena.battles.voting.bulk_writes import yielding_transaction
from arena.core.audit import record_action
from arena.core.database import write_transaction
from arena.core.errors import Conflict, NotFound
from arena.leaderboard.imports.models import VoteImport

CHANGED_AT_ONCE = 5000


def void_import(key: int, *, actor: User | None, reason: str = "") -> VoteImport:
    return _set_voided(key, voided=True, actor=actor, reason=reason)


def restore_import(key: int, *, actor: User | None, reason: str = "") -> VoteImport:
    """A vote that is void by itself, or whose voter is banned, stays excluded."""
    return _set_voided(key, voided=False, actor=actor, reason=reason)


ACTIONS = {"void": void_import, "restore": restore_import}


def finish_voiding() -> None:
    for key in list(VoteImport.objects.exclude(changed_until=None).values_list("pk", flat=True)):
        _change_votes(key)


def _set_voided(key: int, *, voided: bool, actor: User | None, reason: str) -> VoteImport:
    require_operator(actor)
    with write_transaction():
        # All of them, as whether one may be restored depends on the others.
        rows = VoteImport.objects.select_for_update(no_key=True).defer("model_names", "flagged")
        imports = {each.pk: each for each in rows}
        if (record := imports.get(key)) is None:
            raise NotFound(f"There is no import {key}.")
        if record.state != VoteImport.State.DONE:
            raise Conflict(f"Import {key} is {record.state}, so none of its votes is rated.")
        if voided != (record.voided_at is not None):
            if not voided:
                _refuse_double_count(record, list(imports.values()))
            record.voided_at = timezone.now() if voided else None
            record.changed_until = 0
            record.save(update_fields=["voided_at", "changed_until"])
            action = "void import" if voided else "restore import"
            record_action(actor, action, target=record, detail=reason)
    _change_votes(key)
    return VoteImport.objects.get(pk=key)


def _refuse_double_count(record: VoteImport, imports: list[VoteImport]) -> None:
    for other in imports:
        if other.state in (VoteImport.State.CHECKING, VoteImport.State.STORING):
            raise Conflict(f"Import {other.pk} is under way. Try again when it has ended.")
        shares_votes = record.pk in other.overlaps or other.pk in record.overlaps
        if shares_votes and record.num_added and other.num_added and other.voided_at is None:
            raise Conflict(
                f"Import {other.pk} holds votes of import {record.pk}, which would count twice. "
                f"Void import {other.pk} first."
            )


def _change_votes(key: int) -> None:
    while _change_next_votes(key):
        pass


@yielding_transaction()
def _change_next_votes(key: int) -> bool:
    record = VoteImport.objects.select_for_update(no_key=True).get(pk=key)
    if record.changed_until is None:
        return False
    rest = record.votes(after=record.changed_until)
    keys = list(rest.order_by("pk").values_list("pk", flat=True)[:CHANGED_AT_ONCE])
    if keys:
        void = Exclusion.IMPORT_VOIDED.value
        old, new = ("", void) if record.voided_at else (void, "")
        # As the original reason, it outlasts the lifting of a ban or of one vote's void.
        rest.filter(pk__lte=keys[-1], original_reason=old).update(
            original_reason=new,
            excluded_reason=Case(
                When(excluded_reason=old, then=Value(new)), default=F("excluded_reason")
            ),
        )
    elif record.num_added:
        VoteChange.objects.create(vote=None)
    record.changed_until = keys[-1] if keys else None
    record.save(update_fields=["changed_until"])
    return bool(keys)
