from collections.abc import Iterable

from django.db.models import Q


def containing(text: str, fields: Iterable[str]) -> Q:
    """Rows with this text, in any letter case, in one of these fields."""
    return Q(*((f"{name}__icontains", text) for name in fields), _connector=Q.OR)
