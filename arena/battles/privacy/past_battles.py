"""A voter's own conversations, with no model that their vote has not revealed."""

from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Prefetch, QuerySet, Subquery
from django.db.models.functions import Left

from arena.battles.models import Battle, Conversation, Turn, Vote
from arena.battles.voters import Visitor

OPENING_CHARACTERS = 200


@dataclass(frozen=True)
class PastBattle:
    conversation: Conversation
    opening: str
    revealed_votes: list[Vote]
    num_hidden_picks: int


def past_conversations(visitor: Visitor) -> QuerySet[Conversation]:
    """Newest first. One without text is listed only for its votes."""
    turns = Turn.objects.filter(battle__conversation=OuterRef("pk"))
    votes = Vote.objects.filter(battle__conversation=OuterRef("pk"), is_forfeit=False)
    voted = Battle.objects.filter(vote__isnull=False).select_related(
        "vote__submission_a", "vote__submission_b"
    )
    return (
        visitor.conversations()
        .filter(Exists(turns) | Exists(votes))
        .annotate(opening=Subquery(turns.values(text=Left("prompt", OPENING_CHARACTERS))[:1]))
        .select_related("character")
        .prefetch_related(Prefetch("battles", voted))
        .order_by("-created_at", "pk")
    )


def past_battle(conversation: Conversation) -> PastBattle:
    """Takes a row of `past_conversations`."""
    votes = [battle.vote for battle in conversation.battles.all()]
    revealed = votes if conversation.reveals_votes else []
    opening = getattr(conversation, "opening", None) or ""
    return PastBattle(conversation, opening, revealed, len(votes) - len(revealed))
