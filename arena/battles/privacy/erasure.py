"""Deleting the text of conversations. Their battles, votes and replies' figures stay."""

from collections.abc import Callable
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from arena.accounts.access import require_operator
from arena.accounts.models import User
from arena.battles.conversations import find_conversation
from arena.battles.models import (
    Battle,
    Comment,
    Conversation,
    ImportedText,
    Reply,
    Turn,
    Vote,
    VoteChange,
    Voter,
)
from arena.battles.voters import Caller, Visitor
from arena.battles.voting.bulk_writes import yielding_transaction
from arena.core.audit import record_action
from arena.core.database import write_transaction

ERASED_AT_ONCE = 100
# Until then a prompt's hash is needed, or deleting would reset the allowance of repeats.
DIGEST_LIFETIME = timedelta(days=1)
_erasers: list[Callable[[Voter], None]] = []


def erase_with_voter(eraser: Callable[[Voter], None]) -> None:
    """For an app above this one that keeps text of voters. Call it once, at the start."""
    _erasers.append(eraser)


def erase_conversation(conversation_id: UUID, caller: Caller) -> None:
    _erase(Conversation.objects.filter(pk=find_conversation(conversation_id, caller).pk))


def erase_own_conversations(visitor: Visitor) -> None:
    _erase(visitor.conversations())


def erase_account_conversations(user: User) -> None:
    """It takes many short transactions, so call it outside of any."""
    _erase(Conversation.objects.filter(voter__user=user))


def erase_voter_conversations(voter: Voter, *, actor: User | None, reason: str = "") -> None:
    require_operator(actor)
    with write_transaction():
        record_action(actor, "erase conversations", target=voter, detail=reason)
    _erase(voter.conversations.all())
    _erase_imported(ImportedText.objects.filter(vote__voter=voter))
    for eraser in _erasers:
        eraser(voter)


def erase_expired_conversations() -> None:
    if settings.RINGSIDE_RETENTION_DAYS is None:
        return
    cutoff = timezone.now() - timedelta(days=settings.RINGSIDE_RETENTION_DAYS)
    recent = Turn.objects.filter(battle__conversation=OuterRef("pk"), created_at__gte=cutoff)
    _erase(Conversation.objects.filter(~Exists(recent), created_at__lt=cutoff))
    _erase_imported(ImportedText.objects.filter(created_at__lt=cutoff))


def forget_erased_prompts() -> None:
    battles = Battle.objects.exclude(prompt_digest="").filter(
        conversation__erased_at__isnull=False, created_at__lt=timezone.now() - DIGEST_LIFETIME
    )
    keys = list(battles.values_list("pk", flat=True))
    for start in range(0, len(keys), ERASED_AT_ONCE):
        with yielding_transaction():
            batch = keys[start : start + ERASED_AT_ONCE]
            Battle.objects.filter(pk__in=batch).update(prompt_digest="")
            # The leaderboard's packed votes hold part of the hash.
            votes = Vote.objects.filter(battle__in=batch).values_list("pk", flat=True)
            VoteChange.objects.bulk_create(VoteChange(vote_id=vote) for vote in votes)


def _erase_imported(texts: QuerySet[ImportedText]) -> None:
    while keys := list(texts.values_list("pk", flat=True)[:ERASED_AT_ONCE]):
        with yielding_transaction():
            ImportedText.objects.filter(pk__in=keys).delete()


def _erase(conversations: QuerySet[Conversation]) -> None:
    keys = list(conversations.filter(erased_at=None).values_list("pk", flat=True))
    for start in range(0, len(keys), ERASED_AT_ONCE):
        _erase_batch(keys[start : start + ERASED_AT_ONCE])


@yielding_transaction()
def _erase_batch(keys: list[UUID]) -> None:
    conversations = Conversation.objects.filter(pk__in=keys)
    # Whatever writes text holds these locks, so none arrives after it has been deleted.
    locked = conversations.select_related("voter").order_by("voter", "pk")
    list(locked.select_for_update(of=("self", "voter"), no_key=True))
    battles = Battle.objects.filter(conversation__in=keys)
    battles.exclude(replying_until=None).update(replying_until=None)
    Reply.objects.filter(turn__battle__in=battles).update(turn=None, text="", reasoning="")
    Turn.objects.filter(battle__in=battles).only("pk").delete()
    Comment.objects.filter(vote__battle__in=battles).delete()
    conversations.filter(erased_at=None).update(
        erased_at=timezone.now(), system_text="", persona={}, greeting="", history=[]
    )
