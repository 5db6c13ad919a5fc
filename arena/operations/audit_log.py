from django.db.models import Q, QuerySet

from arena.core.models import AuditEntry


def audit_entries(search: str = "") -> QuerySet[AuditEntry]:
    """Newest first. Each word of `search` must be in the actor, action, target or detail."""
    entries = AuditEntry.objects.all()
    for word in search.split():
        fields = ("actor", "action", "target", "detail")
        matches = [(f"{name}__icontains", word) for name in fields]
        entries = entries.filter(Q(*matches, _connector=Q.OR))
    return entries
