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
    conversation_id: UUID,
    caller: Caller,
    text: str,
    *,
    vote_id: int | None = None,
    turn_id: int | None = None,
) -> Comment | None:
    """It goes with that vote, that turn's, or else the latest. No text removes an earlier one."""
    text = checked_text("text", text, max_length=MAX_FEEDBACK_LENGTH, required=False)
    conversation = lock_conversation(conversation_id, caller)
    if conversation.erased_at:
        raise Conflict("This conversation was deleted.")
    votes = Vote.objects.filter(battle__conversation=conversation)
    if turn_id is not None:
        votes = votes.filter(battle__turns=turn_id)
    vote = (votes if vote_id is None else votes.filter(pk=vote_id)).last()
    if vote is None:
        raise Conflict("Vote first, then comment.")
    if not text:
        Comment.objects.filter(vote=vote).delete()
        return None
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
    report, _ = Report.objects.get_or_create(turn=turn, side=side, defaults=defaults)
    if reason and reason != report.reason:
        # An operator who has closed the report has not read this.
        report.reason, report.resolved_at = reason, None
        report.save(update_fields=["reason", "resolved_at"])
    return report
