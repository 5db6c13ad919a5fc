"""What is kept of a product's text, whether it may train models, and its erasure."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import Exists, F, OuterRef, Q
from django.utils import timezone

from arena.accounts.access import require_operator
from arena.accounts.models import User
from arena.battles.models import Turn, Voter
from arena.battles.privacy.erasure import ERASED_AT_ONCE, erase_voter_conversations
from arena.battles.voters import KeyedProduct
from arena.battles.voting.bulk_writes import yielding_transaction
from arena.core.audit import record_action
from arena.core.database import write_transaction
from arena.gateway.completion_ids import user_digest
from arena.gateway.models import Feedback, Key, Product, StoredCompletion
from inference.chat.request import Message
from inference.validation import storable

IMAGE = "[image]"


def kept_messages(messages: Iterable[Message]) -> list[dict[str, Any]]:
    """In OpenAI's shape. No image is ever stored."""
    return [storable_json(each.as_dict() | {"content": text_shown(each)}) for each in messages]


def text_shown(message: Message) -> str:
    if isinstance(message.content, str):
        return storable(message.content)
    return storable("\n".join(part.get("text", IMAGE) for part in message.content))


def storable_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {storable(name): storable_json(part) for name, part in value.items()}
    if isinstance(value, list):
        return [storable_json(part) for part in value]
    return storable(value) if isinstance(value, str) else value


@write_transaction()
def set_training(product: Product, *, allowed: bool, actor: User | None) -> None:
    require_operator(actor)
    if Product.objects.filter(pk=product.pk, allows_training=not allowed).update(
        allows_training=allowed
    ):
        record_action(actor, "allow training" if allowed else "forbid training", target=product)


def trainable_votes() -> Q:
    """Not on replies to an image, which a conversation does not keep."""
    scopes = Product.objects.filter(allows_training=True).annotate(scope=-F("pk")).values("scope")
    incomplete = Turn.objects.filter(battle=OuterRef("battle"), prompt__contains=IMAGE)
    return Q(~Exists(incomplete), voter__scope__in=scopes)


def erase_user(key: Key, user_id: str) -> None:
    """All the text of one of a product's users. Their votes and thumbs stay."""
    _erase(Q(user_digest=user_digest(key.product_id, user_id)))
    scope = KeyedProduct(key.product_id).scope
    for voter in Voter.objects.filter(kind=Voter.Kind.PRODUCT, scope=scope, name=user_id):
        erase_voter_conversations(voter, actor=None, reason=f"Asked for with the key {key}.")


def erase_single_replies(voter: Voter) -> None:
    if voter.product_id:
        _erase(Q(user_digest=user_digest(voter.product_id, voter.name)))


def erase_expired_replies() -> None:
    if settings.RINGSIDE_RETENTION_DAYS is not None:
        _erase(Q(created_at__lt=timezone.now() - timedelta(days=settings.RINGSIDE_RETENTION_DAYS)))


def _erase(which: Q) -> None:
    stored = StoredCompletion.objects.filter(which).values_list("pk", flat=True)
    while keys := list(stored[:ERASED_AT_ONCE]):
        with yielding_transaction():
            StoredCompletion.objects.filter(pk__in=keys).delete()
    named = Feedback.objects.filter(which).exclude(user_digest="").values_list("pk", flat=True)
    while keys := list(named[:ERASED_AT_ONCE]):
        with yielding_transaction():
            Feedback.objects.filter(pk__in=keys).update(comment="", user_digest="")
