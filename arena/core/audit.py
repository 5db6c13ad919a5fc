from collections.abc import Mapping

from django.contrib.auth.base_user import AbstractBaseUser
from django.db.models import QuerySet

from arena.core.database import containing
from arena.core.models import AuditEntry

# The brackets keep it apart from every user name.
SYSTEM = "(ringside)"
# Of a longer text, the log shows the part that changed, with a little on either side.
EXCERPT_LENGTH = 200
CONTEXT_LENGTH = 20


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


def record_change(
    actor: AbstractBaseUser | None,
    action: str,
    *,
    target: object = "",
    before: Mapping[str, object],
    after: Mapping[str, object],
) -> None:
    """Records each value that differs, as `name: old → new`, and nothing if none does."""
    lines = [
        f"{name}: {_describe(old, beside=after[name])} → {_describe(after[name], beside=old)}"
        for name, old in before.items()
        if old != after[name]
    ]
    if lines:
        record_action(actor, action, target=target, detail="\n".join(lines))


def audit_entries(search: str = "") -> QuerySet[AuditEntry]:
    """Newest first. Each word of `search` must be in the actor, action, target or detail."""
    entries = AuditEntry.objects.all()
    for word in search.split():
        entries = entries.filter(containing(word, ("actor", "action", "target", "detail")))
    return entries


def _describe(value: object, *, beside: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value in (None, ""):
        return "none"
    if not isinstance(value, str):
        return str(value)
    excerpt = _differing_part(value, beside if isinstance(beside, str) else "")
    # One line for each value, so that no text can pass for another change.
    return f"“{'↵'.join(excerpt.splitlines())}”"


def _differing_part(text: str, other: str) -> str:
    if max(len(text), len(other)) <= EXCERPT_LENGTH:
        return text
    same_start = _shared_length(text, other)
    same_end = _shared_length(text[same_start:][::-1], other[same_start:][::-1])
    start = max(0, same_start - CONTEXT_LENGTH)
    end = min(len(text) - same_end + CONTEXT_LENGTH, start + EXCERPT_LENGTH)
    return f"{'…' if start else ''}{text[start:end]}{'…' if end < len(text) else ''}"


def _shared_length(text: str, other: str) -> int:
    shorter = min(len(text), len(other))
    return next((index for index in range(shorter) if text[index] != other[index]), shorter)
