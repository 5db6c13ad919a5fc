"""API tokens: shown once, stored as a hash."""

import hashlib
import secrets

from arena.accounts.models import ApiToken, User
from arena.core.audit import record_action
from arena.core.database import write_transaction


@write_transaction()
def create_token(user: User, *, name: str, actor: User | None) -> str:
    token = f"rs_{secrets.token_urlsafe(32)}"
    row = ApiToken.objects.create(user=user, name=name, prefix=token[:9], digest=_digest(token))
    record_action(actor, "create token", target=user.username, detail=str(row))
    return token


def user_of_token(token: str) -> User | None:
    return User.objects.filter(
        is_active=True, api_tokens__digest=_digest(token), api_tokens__revoked_at=None
    ).first()


def _digest(token: str) -> str:
    # 256 random bits need no salt and no slow hash.
    return hashlib.sha256(token.encode()).hexdigest()
