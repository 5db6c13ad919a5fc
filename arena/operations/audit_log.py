from django.db.models import QuerySet

from arena.core.models import AuditEntry
from arena.core.search import containing


def audit_entries(search: str = "") -> QuerySet[AuditEntry]:
    """Newest first. Each word of `search` must be in the actor, action, target or detail."""
    entries = AuditEntry.objects.all()
    for word in search.split():
        entries = entries.filter(containing(word, ("actor", "action", "target", "detail")))
    return entries
