"""Opening, finding and ending a voter's conversation."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from arena.battles.models import Battle, Character, Conversation, Turn
from arena.battles.texts import checked_tags
from arena.battles.turns.history import opening_from, opening_of
from arena.battles.turns.leases import require_no_running_turn
from arena.battles.voters import Caller
from arena.core.database import write_transaction
from arena.core.errors import Conflict, InvalidInput, NotFound
from arena.core.rate_limits import enforce_rate_limit

PICKS_LAPSE_AFTER = timedelta(days=1)


def open_conversation(
    caller: Caller,
    *,
    mode: str = Conversation.Mode.COMPARE,
    character_slug: str = "",
    tags: str | Sequence[str] = (),
    messages: Sequence[Mapping[str, str]] = (),
) -> Conversation:
    """Its pair is drawn with the first message."""
    stored_tags = checked_tags(tags)
    character = find_character(character_slug) if character_slug else None
    if character_slug and character is None:
        raise InvalidInput({"character": "There is no such character."})
    if character and messages:
        raise InvalidInput({"messages": "Give either a character or messages."})
    opening = opening_of(character) if character else opening_from(messages)
    caller.limit_address("new battles")
    source, voter = caller.source(), caller.voter()
    enforce_rate_limit("new battles", voter.pk, settings.RINGSIDE_VOTER_RATE)
    with write_transaction():
        return Conversation.objects.create(
            voter=voter, source=source, mode=mode, tags=stored_tags, **opening
        )


@write_transaction()
def end_conversation(conversation_id: UUID, caller: Caller) -> None:
    """Reveals the models behind a voter's picks."""
    conversation = lock_conversation(conversation_id, caller)
    if conversation.mode != Conversation.Mode.PICK:
        raise Conflict("A side-by-side battle is revealed by its vote.")
    if battle := Battle.objects.filter(conversation=conversation).last():
        require_no_running_turn(battle)
    Conversation.objects.filter(pk=conversation.pk, ended_at=None).update(ended_at=timezone.now())


def end_lapsed_conversations() -> None:
    """An abandoned conversation's picks count, so their models' owners should get to see them."""
    now = timezone.now()
    cutoff = now - PICKS_LAPSE_AFTER
    recent = Turn.objects.filter(battle__conversation=OuterRef("pk"), created_at__gte=cutoff)
    lapsed = Conversation.objects.filter(
        ~Exists(recent), mode=Conversation.Mode.PICK, ended_at=None, created_at__lt=cutoff
    )
    # The search reads many rows, so it takes no lock.
    keys = list(lapsed.values_list("pk", flat=True))
    for start in range(0, len(keys), 500):
        with write_transaction():
            lapsed.filter(pk__in=keys[start : start + 500]).update(ended_at=now)


def find_character(slug: str) -> Character | None:
    return Character.objects.filter(slug=slug, enabled=True).first() if slug.isprintable() else None


def find_conversation(conversation_id: UUID, caller: Caller) -> Conversation:
    return _own(Conversation.objects.select_related("voter", "character"), conversation_id, caller)


def lock_conversation(conversation_id: UUID, caller: Caller) -> Conversation:
    """Locks its voter too, whose draws, turns, votes and bans so happen one at a time."""
    locked = Conversation.objects.select_for_update(of=("self", "voter"), no_key=True)
    return _own(locked.select_related("voter"), conversation_id, caller)


def _own(among: QuerySet[Conversation], conversation_id: UUID, caller: Caller) -> Conversation:
    with suppress(Conversation.DoesNotExist):
        found = among.get(pk=conversation_id)
        if caller.speaks_for(found.voter):
            return found
    raise NotFound("You have no such battle.")
