"""Starting and stopping a turn. `running` gets its replies, and `results` stores them."""

from dataclasses import dataclass
from uuid import UUID

from django.conf import settings

from arena.battles.conversations import find_conversation, lock_conversation
from arena.battles.matchmaking import Pool, current_pool, draw_battle
from arena.battles.models import Battle, Conversation, Side, Turn
from arena.battles.texts import checked_text
from arena.battles.turns.history import request_for
from arena.battles.turns.leaks import Identity
from arena.battles.turns.leases import TURN_LEASE_SECONDS, interrupt_turn, require_no_running_turn
from arena.battles.turns.limits import excess_tokens, require_room
from arena.battles.voters import Caller, KeyedProduct
from arena.core.database import release_connection, write_transaction
from arena.core.errors import Conflict
from arena.core.leases import lease_expiry
from arena.core.rate_limits import enforce_rate_limit
from arena.submissions.models import RUNNING, Submission, SubmissionType
from arena.submissions.recipes import recipe_of
from inference.chat.recipes import Recipe
from inference.chat.request import ChatRequest
from inference.errors import ModelError


@dataclass(frozen=True)
class TurnSide:
    """One side of a turn. It has no recipe while its server is down."""

    submission: Submission
    recipe: Recipe | None
    request: ChatRequest
    identities: tuple[Identity, ...]
    # Under a caller's limits and account. A control question is fair only without those limits.
    callers_recipe: Recipe | None = None


@dataclass(frozen=True)
class StartedTurn:
    turn: Turn
    conversation: Conversation
    caller: Caller
    earlier: list[Turn]
    has_new_pair: bool
    a: TurnSide
    b: TurnSide


def checked_message(text: str) -> str:
    return checked_text("text", text, max_length=settings.RINGSIDE_MAX_MESSAGE_LENGTH)


def start_turn(conversation_id: UUID, caller: Caller, text: str) -> StartedTurn:
    prompt = checked_message(text)
    return _start(find_conversation(conversation_id, caller), caller, prompt, is_first=False)


def start_first_turn(conversation: Conversation, caller: Caller, text: str) -> StartedTurn:
    """In a conversation that was just opened, and so need not be read again."""
    return _start(conversation, caller, checked_message(text), is_first=True)


def _start(
    conversation: Conversation, caller: Caller, prompt: str, *, is_first: bool
) -> StartedTurn:
    caller.limit_address("messages")
    enforce_rate_limit("messages", conversation.voter_id, settings.RINGSIDE_VOTER_RATE)
    newest = request_for(Side.A, conversation, [], prompt)
    excess = excess_tokens(newest)
    has_pair = not is_first and _is_under_way(conversation, caller)
    pool = None if has_pair else _pool_for(caller, newest, excess)
    turn, earlier, has_new_pair = _store_turn(conversation.pk, caller, newest, excess, pool)
    keys = turn.battle.submission_a_id, turn.battle.submission_b_id
    submissions = Submission.objects.select_related("deployment").in_bulk(keys)
    a, b = (
        turn_side(submissions[key], request_for(side, conversation, earlier, prompt))
        for side, key in zip(Side, keys, strict=True)
    )
    release_connection()
    return StartedTurn(turn, conversation, caller, earlier, has_new_pair, a=a, b=b)


@write_transaction()
def stop_turn(conversation_id: UUID, caller: Caller) -> None:
    if battle := lock_conversation(conversation_id, caller).battles.last():
        interrupt_turn(battle, Turn.State.STOPPED)


def _pool_for(caller: Caller, newest: ChatRequest, excess: dict[int, int]) -> Pool:
    return current_pool(newest, excess, caller.models if isinstance(caller, KeyedProduct) else None)


def _is_under_way(conversation: Conversation, caller: Caller) -> bool:
    """Whether a pair has answered and awaits its vote. Refuses if one of the two has left."""
    awaiting_vote = conversation.battles.filter(vote=None, complete_turns__gt=0)
    if (pair := awaiting_vote.values_list("submission_a", "submission_b").first()) is None:
        return False
    allowed = caller.models if isinstance(caller, KeyedProduct) else Submission.objects.all()
    if allowed.filter(pk__in=pair, status__in=RUNNING).count() < 2:
        with write_transaction():
            awaiting_vote.update(waived=True)
        raise Conflict(
            "One of these models has left the arena. Vote on what you have seen, "
            "or start a new battle."
        )
    return True


@write_transaction()
def _store_turn(
    conversation_id: UUID,
    caller: Caller,
    newest: ChatRequest,
    excess: dict[int, int],
    pool: Pool | None,
) -> tuple[Turn, list[Turn], bool]:
    conversation = lock_conversation(conversation_id, caller)
    if conversation.ended_at or conversation.erased_at:
        raise Conflict("This conversation is over. Start a new battle.")
    latest = conversation.battles.select_related("vote").last()
    earlier = _keep_complete_turns(conversation, latest) if latest else []
    if len(earlier) >= settings.RINGSIDE_MAX_TURNS:
        raise Conflict(f"A conversation has at most {settings.RINGSIDE_MAX_TURNS} turns.")
    if latest and _goes_on(conversation, latest, pool):
        battle = latest
    else:
        battle = draw_battle(conversation, pool or _pool_for(caller, newest, excess))
    # A pair that is owed its vote stays, or a long message would be a free skip.
    require_room(newest, excess, (battle.submission_a_id, battle.submission_b_id))
    Battle.objects.filter(pk=battle.pk).update(replying_until=lease_expiry(TURN_LEASE_SECONDS))
    turn = Turn.objects.create(battle=battle, prompt=newest.last_user_text)
    return turn, earlier, battle is not latest and not battle.redrawn


def _keep_complete_turns(conversation: Conversation, latest: Battle) -> list[Turn]:
    """The new turn replaces a void one."""
    require_no_running_turn(latest)
    turns = Turn.objects.filter(battle__conversation=conversation)
    turns.exclude(state=Turn.State.COMPLETE).delete()
    return list(turns.select_related("battle__vote").with_replies())


def _goes_on(conversation: Conversation, battle: Battle, pool: Pool | None) -> bool:
    """Whether the next turn belongs to this battle, and not to a new one."""
    is_pick = conversation.mode == Conversation.Mode.PICK
    if hasattr(battle, "vote"):
        if not is_pick:
            raise Conflict("This battle has its vote. Start a new one.")
        return False
    if is_pick and battle.complete_turns:
        raise Conflict("Pick one of the replies first.")
    if battle.complete_turns or (pool and pool.has_pair_of(battle) and not battle.waived):
        return True
    Battle.objects.filter(pk=battle.pk).update(waived=True)
    return False


def turn_side(submission: Submission, request: ChatRequest) -> TurnSide:
    try:
        recipe = recipe_of(submission)
    except (ModelError, Conflict):
        recipe = None
    return TurnSide(submission, recipe, request, identities_of(submission))


def identities_of(submission: Submission) -> tuple[Identity, ...]:
    """A blend's members are its names too."""
    named = [submission]
    if submission.submission_type == SubmissionType.BLEND:
        named += (each.member for each in submission.members.select_related("member"))
    return tuple(map(_identity, named))


def _identity(submission: Submission) -> Identity:
    repo = submission.model_repo
    return Identity(
        identifiers=(submission.submission_id, *([repo] if "/" in repo else [])),
        names=tuple(filter(None, (repo, submission.model_name, submission.endpoint_model))),
    )
