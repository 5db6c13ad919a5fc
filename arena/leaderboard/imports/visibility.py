from django.db.models import BigIntegerField, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from arena.battles.models import Vote
from arena.leaderboard.imports.models import VoteImport


def published_votes() -> QuerySet[Vote]:
    """All votes but those of an unfinished import.

    Only imported votes lack a battle, and one import stores at a time. So one id marks where its
    votes begin, and one small update publishes millions.
    """
    storing = VoteImport.objects.filter(state=VoteImport.State.STORING).values("after_vote")
    last = Coalesce(Subquery(storing[:1]), BigIntegerField.MAX_BIGINT)
    return Vote.objects.filter(Q(battle__isnull=False) | Q(id__lte=last))
