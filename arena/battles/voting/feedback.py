"""A voter's comment on their vote, and their report of a reply."""

from uuid import UUID

from arena.battles.conversations import lock_conversation
from arena.battles.models import Comment, Report, Side, Turn, Vote
from arena.battles.texts import checked_text
from arena.battles.voters import Caller
from arena.core.database import write_transaction
from arena.core.errors import Conflict, NotFound

MAX_FEEDBACK_LENGTH = 1000


@write_transaction()
def comment_on_vote(
    conversation_id: UUID, caller: Caller, text: str, *, vote_id: int | None = None
) -> Comment:
    """It goes with that vote, or else the latest, and replaces an earlier comment there."""
    text = checked_text("text", text, max_length=MAX_FEEDBACK_LENGTH)
    conversation = lock_conversation(conversation_id, caller)
    if conversation.erased_at:
        raise Conflict("This conversation was deleted.")
    votes = Vote.objects.filter(battle__conversation=conversation)
    vote = (votes if vote_id is None else votes.filter(pk=vote_id)).last()
    if vote is None:
        raise Conflict("Vote first, then comment.")
    return Comment.objects.update_or_create(vote=vote, defaults={"text": text})[0]


@write_transaction()
def report_reply(
    conversation_id: UUID, caller: Caller, *, turn_id: int, side: str, reason: str = ""
) -> Report:
    reason = checked_text("reason", reason, max_length=MAX_FEEDBACK_LENGTH, required=False)
    conversation = lock_conversation(conversation_id, caller)
    turns = Turn.objects.filter(battle__conversation=conversation, state=Turn.State.COMPLETE)
    turn = turns.select_related("battle").filter(pk=turn_id).first()
    if turn is None:
        raise NotFound("This battle has no such reply.")
    author = turn.battle.submission_a_id if side == Side.A else turn.battle.submission_b_id
    defaults = {"submission_id": author, "reason": reason}
    return Report.objects.get_or_create(turn=turn, side=side, defaults=defaults)[0]
