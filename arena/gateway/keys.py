"""Keys for products, and which models their traffic may reach."""

import secrets
from typing import Annotated, Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone
from limits import parse_many
from pydantic import AfterValidator, Field

from arena.accounts.access import require_operator
from arena.accounts.models import User
from arena.accounts.tokens import digest_of
from arena.battles.voters import KeyedProduct
from arena.core.audit import record_action, record_change
from arena.core.database import write_transaction
from arena.core.errors import Conflict, InvalidInput, NotFound
from arena.gateway.models import Approval, Key, Product
from arena.gateway.state.freshness import announce_change
from arena.leaderboard.retirement.review import request_review
from arena.submissions.lookup import submitted
from arena.submissions.models import HELPER_TYPES, BlendMember, Submission
from inference.errors import InvalidFields
from inference.validation import Model, StrictModel, Text, parse_fields

KEY_PREFIX = "rsk_"
_LONGEST_PERIOD_SECONDS = 366 * 24 * 3600


def _checked_rate(rate: str) -> str:
    try:
        limits = parse_many(rate)
    except ValueError:
        limits = []
    periods = {each.get_expiry() for each in limits if 0 < each.amount <= 10**9}
    if not limits or len(periods) != len(limits) or max(periods) > _LONGEST_PERIOD_SECONDS:
        raise ValueError("Give a rate such as 600/minute, or 10/second;5000/day")
    return rate


def _checked_name(name: str) -> str:
    if not name.strip() or not name.isprintable():
        raise ValueError("Give the product's name, on one line")
    return name.strip()


class KeyLimits(StrictModel):
    models: list[Text] | None = Field(default=None, min_length=1, max_length=500)
    rate: Annotated[str, Field(max_length=100), AfterValidator(_checked_rate)] | None = None
    budget_usd: float | None = Field(default=None, ge=0, le=1e9)


class NewKey(KeyLimits):
    name: Annotated[str, Field(max_length=100), AfterValidator(_checked_name)]


@write_transaction()
def create_key(data: object, *, actor: User | None) -> tuple[Key, str]:
    """Also returns the secret, which nothing can show again."""
    require_operator(actor)
    new = _parsed(NewKey, data)
    secret = KEY_PREFIX + secrets.token_urlsafe(32)
    key = Key.objects.create(
        product=Product.objects.get_or_create(name=new.name)[0],
        prefix=secret[:10],
        digest=digest_of(secret),
        **_columns(new),
    )
    record_action(actor, "create key", target=key, detail=", ".join(new.models or ()))
    _announce()
    return key, secret


@write_transaction()
def change_key(key: Key, data: object, *, actor: User | None) -> Key:
    require_operator(actor)
    after = _columns(_parsed(KeyLimits, data))
    row = Key.objects.filter(pk=key.pk)
    key = row.select_for_update(no_key=True).get()
    if key.revoked_at:
        raise Conflict("This key is revoked.")
    row.update(**after)
    before = {name: getattr(key, name) for name in after}
    record_change(actor, "change key", target=key, before=before, after=after)
    _announce()
    return row.get()


@write_transaction()
def revoke_key(key: Key, *, actor: User | None) -> None:
    require_operator(actor)
    if Key.objects.filter(pk=key.pk, revoked_at=None).update(revoked_at=timezone.now()):
        record_action(actor, "revoke key", target=key)
        _announce()


def find_key(pk: int) -> Key:
    if key := Key.objects.select_related("product").filter(pk=pk).first():
        return key
    raise NotFound("There is no such key.")


def live_keys() -> QuerySet[Key]:
    return Key.objects.filter(revoked_at=None).select_related("product")


def key_of_secret(secret: str) -> Key | None:
    return live_keys().filter(digest=digest_of(secret)).first()


def caller_of(key: Key, user_id: str = "") -> KeyedProduct:
    return KeyedProduct(key.product_id, user_id, models_of(key))


def models_of(key: Key) -> QuerySet[Submission]:
    """To name a model in a key approves it for that key."""
    if key.submission_ids is None:
        return approved_submissions()
    return Submission.objects.filter(submission_id__in=key.submission_ids)


def approved_submissions() -> QuerySet[Submission]:
    """An operator's blend passes the text on, so it needs approval unless its members have it."""
    strangers = BlendMember.objects.filter(
        blend=OuterRef("pk"), member__is_internal_developer=False, member__approval=None
    )
    return Submission.objects.filter(
        Q(pk__in=Approval.objects.values("submission"))
        | (Q(is_internal_developer=True) & ~Exists(strangers))
    )


def may_serve_products(submission: Submission) -> bool:
    named = Key.objects.filter(revoked_at=None).values_list("submission_ids", flat=True)
    return approved_submissions().filter(pk=submission.pk).exists() or any(
        submission.submission_id in (ids or ()) for ids in named
    )


@write_transaction()
def set_approval(submission: Submission, *, approved: bool, actor: User | None) -> None:
    require_operator(actor)
    if submission.is_helper:
        raise Conflict("A reward model or a guard answers no requests.")
    if approved:
        has_changed = Approval.objects.get_or_create(submission=submission)[1]
    else:
        has_changed = bool(Approval.objects.filter(submission=submission).delete()[0])
        if approved_submissions().filter(pk=submission.pk).exists():
            raise Conflict("An operator submitted it. To keep it out, give keys their own models.")
    if has_changed:
        action = "approve for products" if approved else "withdraw from products"
        record_action(actor, action, target=submission)
        _announce()


def _announce() -> None:
    announce_change()
    request_review()


def _parsed(model: type[Model], data: object) -> Model:
    try:
        return parse_fields(model, data, {})
    except InvalidFields as error:
        raise InvalidInput(error.faults) from None


def _columns(limits: KeyLimits) -> dict[str, Any]:
    """Only those that were given."""
    names = limits.models and sorted(set(limits.models))
    known = submitted().exclude(submission_type__in=HELPER_TYPES)
    found = known.filter(submission_id__in=names or ()).values_list("submission_id", flat=True)
    if unknown := set(names or ()) - set(found):
        raise InvalidInput({"models": f"There is no chat model {min(unknown)[:200]}."})
    columns = {
        "models": ("submission_ids", names),
        "rate": ("rate", limits.rate or ""),
        "budget_usd": ("budget_usd", limits.budget_usd),
    }
    return dict(each for name, each in columns.items() if name in limits.model_fields_set)
