from django.db.models import QuerySet
from django.db.models.functions import Now

from arena.battles.models import Battle


def live_battles() -> QuerySet[Battle]:
    """Those whose replies are arriving."""
    return Battle.objects.filter(replying_until__gt=Now())


def is_replying() -> bool:
    """Whether any voter is waiting for a reply."""
    return live_battles().exists()
