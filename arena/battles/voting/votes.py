import uuid
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.utils import timezone

from arena.battles.models import Battle, Conversation, Exclusion, Side, Turn, Vote, VoteChange
from arena.battles.turns.leases import require_no_running_turn
from arena.battles.voters import Caller, Visitor
from arena.battles.voting.exclusions import standing_reason
from arena.battles.voting.queries import find_battle, lock_for_vote
from arena.core.database import write_transaction
from arena.core.errors import Conflict, InvalidInput


@dataclass(frozen=True)
class Ballot:
    """A vote and its models' ids. A pick stays blind until its conversation has ended."""

    vote: Vote
    model_a: str
    model_b: str
    is_revealed: bool


@write_transaction()
def cast_vote(
    conversation_id: uuid.UUID, caller: Caller, outcome: str, *, turn_id: int | None = None
) -> Ballot:
    """The first vote stands. `turn_id` keeps a stale page from voting on what it has not seen."""
    conversation = lock_for_vote(conversation_id, caller)
    if conversation.mode == Conversation.Mode.PICK and outcome not in Side.values:
        raise InvalidInput({"winner": "Pick a or b: the conversation goes on from that reply."})
    battle = _battle_to_vote_on(conversation, turn_id)
    if battle.vote_key is None:
        vote = store_vote(conversation, battle, outcome, caller)
    else:
        vote = Vote.objects.get(pk=battle.vote_key)
        if vote.outcome != outcome:
            raise Conflict("This battle already has its vote.")
    return Ballot(vote, battle.model_a, battle.model_b, conversation.reveals_votes)


def _battle_to_vote_on(conversation: Conversation, turn_id: int | None) -> Any:
    is_pick = conversation.mode == Conversation.Mode.PICK
    battle = find_battle(conversation, turn_id if is_pick else None)
    if conversation.erased_at and (battle is None or battle.vote_key is None):
        raise Conflict("This conversation was deleted, so it takes no vote.")
    if battle is not None:
        require_no_running_turn(battle)
    if battle is None or not battle.complete_turns:
        raise Conflict("A vote needs a complete reply from both models.")
    if turn_id is not None and battle.vote_key is None and not is_pick:
        _require_all_seen(battle, turn_id)
    return battle


def _require_all_seen(battle: Battle, turn_id: int) -> None:
    """A void turn has nothing to see, and the next one replaces it."""
    turns = dict(Turn.objects.filter(battle=battle.pk).values_list("pk", "state"))
    last_complete = max(key for key, state in turns.items() if state == Turn.State.COMPLETE)
    if not last_complete <= turn_id <= max(turns):
        raise Conflict("The conversation has moved on. Read the latest replies, then vote.")


def store_vote(
    conversation: Conversation,
    battle: Battle,
    outcome: str,
    caller: Caller,
    *,
    key: str = "",
    is_forfeit: bool = False,
) -> Vote:
    """The caller holds the voter's lock."""
    if conversation.ended_at:
        raise Conflict("This conversation is over. Start a new battle.")
    reason = _reason_to_exclude(battle, caller)
    if battle.redrawn and not _close_draw(battle):
        reason = reason or Exclusion.REPEATED_PAIR
    vote = Vote.objects.create(
        key=key or uuid.uuid4().hex,
        is_forfeit=is_forfeit,
        battle=battle,
        submission_a_id=battle.submission_a_id,
        submission_b_id=battle.submission_b_id,
        outcome=outcome,
        voter=conversation.voter,
        source_id=conversation.source_id,
        category=conversation.category,
        tags=conversation.tags,
        original_reason=reason,
        excluded_reason=standing_reason(conversation.voter, conversation.source) or reason,
        **battle.style,
    )
    VoteChange.objects.create(vote=vote)
    return vote


def _close_draw(battle: Battle) -> bool:
    """A vote reveals the pair, so no other battle that drew it is blind. False if one was first."""
    still_open = battle.of_same_draw().exclude(excluded_reason=Exclusion.REPEATED_PAIR)
    return bool(still_open.update(waived=True, excluded_reason=Exclusion.REPEATED_PAIR))


def is_past_allowance(voter_id: int, prompt_digest: str, *, is_suggested: bool = False) -> bool:
    """Whether the voter has had as many battles on these messages today as may count."""
    allowance = settings.RINGSIDE_PROMPT_REPEATS * (2 if is_suggested else 1)
    alike = Battle.objects.filter(
        conversation__voter=voter_id,
        prompt_digest=prompt_digest,
        created_at__gt=timezone.now() - timedelta(days=1),
    )
    return alike.count() >= max(allowance, 1)


def _reason_to_exclude(battle: Battle, caller: Caller) -> str:
    if battle.excluded_reason:
        return battle.excluded_reason
    if isinstance(caller, Visitor) and caller.user and not caller.user.is_operator:
        pair = battle.submission_a_id, battle.submission_b_id
        if caller.user.submissions.filter(pk__in=pair).exists():
            return Exclusion.OWN_MODEL
    return Exclusion.REPEATED_PROMPT if battle.is_repeat else ""
