"""API tokens: shown once, stored as a hash."""

import hashlib
import secrets

from django.utils import timezone

from arena.accounts.models import ApiToken, User
from arena.core.audit import record_action
from arena.core.database import write_transaction
from arena.core.errors import NotFound

# Every call to the API runs this, and a queryset takes longer to compile than to run.
_USER_OF_DIGEST = """
    SELECT * FROM accounts_user
    WHERE is_active
    AND id = (SELECT user_id FROM accounts_apitoken WHERE digest = %s AND revoked_at IS NULL)
"""


@write_transaction()
def create_token(user: User, *, name: str, actor: User | None) -> str:
    token = f"rs_{secrets.token_urlsafe(32)}"
    row = ApiToken.objects.create(user=user, name=name, prefix=token[:9], digest=digest_of(token))
    record_action(actor, "create token", target=user.username, detail=str(row))
    return token


@write_transaction()
def revoke_token(token_id: int, *, actor: User) -> None:
    row = actor.api_tokens.filter(pk=token_id).first()
    if row is None:
        raise NotFound("You have no such token.")
    if actor.api_tokens.filter(pk=token_id, revoked_at=None).update(revoked_at=timezone.now()):
        record_action(actor, "revoke token", target=actor.username, detail=str(row))


def user_of_token(token: str) -> User | None:
    return next(iter(User.objects.raw(_USER_OF_DIGEST, [digest_of(token)])), None)


def digest_of(token: str) -> str:
    # 256 random bits need no salt and no slow hash.
    return hashlib.sha256(token.encode()).hexdigest()
