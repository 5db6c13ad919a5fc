from django.contrib.auth.base_user import AbstractBaseUser
from django.db.models import QuerySet

from arena.core.database import containing
from arena.core.models import AuditEntry

# The brackets keep it apart from every user name.
SYSTEM = "(ringside)"


def actor_name(actor: AbstractBaseUser | None) -> str:
    """An actor of None is the arena acting by itself, or someone at its command line."""
    return SYSTEM if actor is None else actor.get_username()


def record_action(
    actor: AbstractBaseUser | None, action: str, *, target: object = "", detail: str = ""
) -> None:
    """Call it in the transaction that makes the change."""
    AuditEntry.objects.create(
        actor=actor_name(actor), action=action, target=str(target), detail=detail
    )


def audit_entries(search: str = "") -> QuerySet[AuditEntry]:
    """Newest first. Each word of `search` must be in the actor, action, target or detail."""
    entries = AuditEntry.objects.all()
    for word in search.split():
        entries = entries.filter(containing(word, ("actor", "action", "target", "detail")))
    return entries
