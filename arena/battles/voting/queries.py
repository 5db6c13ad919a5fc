"""A vote's two reads. They are SQL because compiling their querysets took half of a vote's time."""

from typing import Any
from uuid import UUID

from django.db import connection
from django.db.models import BigIntegerField

from arena.battles.models import Battle, Conversation, Voter
from arena.battles.voters import Caller
from arena.core.errors import NotFound

# In the model's order. Any other field of the voter is loaded when it is first used.
_VOTER_FIELDS = ("id", "kind", "name", "scope", "user_id", "banned_at", "flagged_at")
_SOURCE_FIELDS = ("id", "kind", "banned_at", "flagged_at")

_CONVERSATION = """
    SELECT conversation.*, voter.kind AS voter_kind, voter.name AS voter_name,
        voter.scope AS voter_scope, voter.user_id AS voter_user_id,
        voter.banned_at AS voter_banned_at, voter.flagged_at AS voter_flagged_at,
        source.banned_at AS source_banned_at, source.flagged_at AS source_flagged_at
    FROM battles_conversation conversation
    JOIN battles_voter voter ON voter.id = conversation.voter_id
    JOIN battles_voter source ON source.id = COALESCE(conversation.source_id, voter.id)
    WHERE conversation.id = %s
"""
# The votes of one network do not wait for each other, but do for a change of its standing.
_LOCKS = "FOR NO KEY UPDATE OF conversation, voter FOR KEY SHARE OF source"
# PostgreSQL plans subqueries in less time than joins.
_BATTLES = """
    SELECT battle.*,
        (SELECT id FROM battles_vote WHERE battle_id = battle.id) AS vote_key,
        (SELECT submission_id FROM submissions_submission WHERE id = submission_a_id) AS model_a,
        (SELECT submission_id FROM submissions_submission WHERE id = submission_b_id) AS model_b
    FROM battles_battle battle
    WHERE conversation_id = %s
"""
_LATEST_BATTLE = _BATTLES + "ORDER BY id DESC LIMIT 1"
_BATTLE_OF_TURN = _BATTLES + "AND id = (SELECT battle_id FROM battles_turn WHERE id = %s)"


def lock_for_vote(conversation_id: UUID, caller: Caller) -> Conversation:
    """Takes the locks of `lock_conversation`, and reads only who votes, and their standing."""
    lock = _LOCKS if connection.features.has_select_for_update else ""
    for conversation in Conversation.objects.raw(_CONVERSATION + lock, [conversation_id.hex]):
        values = [getattr(conversation, f"voter_{name}") for name in _VOTER_FIELDS]
        conversation.voter = Voter.from_db(connection.alias, _VOTER_FIELDS, values)
        if conversation.source_id is not None:
            standing = [getattr(conversation, f"source_{name}") for name in _SOURCE_FIELDS[2:]]
            values = [conversation.source_id, Voter.Kind.NETWORK, *standing]
            conversation.source = Voter.from_db(connection.alias, _SOURCE_FIELDS, values)
        if caller.speaks_for(conversation.voter):
            return conversation
    raise NotFound("You have no such battle.")


def find_battle(conversation: Conversation, turn_id: int | None = None) -> Any:
    """That turn's battle or else the latest, with its `vote_key`, `model_a` and `model_b`."""
    if turn_id is None:
        battles = Battle.objects.raw(_LATEST_BATTLE, [conversation.pk.hex])
    elif 0 < turn_id <= BigIntegerField.MAX_BIGINT:
        battles = Battle.objects.raw(_BATTLE_OF_TURN, [conversation.pk.hex, turn_id])
    else:
        return None
    return next(iter(battles), None)
