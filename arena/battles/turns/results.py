"""Storing how a turn ended, and what that means for the vote."""

import re
from dataclasses import dataclass, field, replace

from arena.battles.models import Battle, Reply, Side, Turn, Voter
from arena.battles.models.votes import style_columns
from arena.battles.turns.failures import Diagnosis, record_failure
from arena.battles.turns.masks import NameMask
from arena.battles.turns.starting import StartedTurn, TurnSide
from arena.battles.turns.suggestions import is_suggested
from arena.battles.voting.exclusions import record_leak
from arena.battles.voting.forfeits import store_forfeit
from arena.battles.voting.votes import is_past_allowance
from arena.core.database import write_transaction
from arena.core.encryption import fingerprint
from arena.core.errors import ModelFailed, ModelTimedOut
from arena.core.metrics import TURNS
from arena.submissions.availability import report_good_reply
from arena.submissions.models import Submission
from inference.chat.events import Completion
from ratings.formats.style import count_style

MAX_REASONING_LENGTH = 200_000
# None of these says which side it was, or repeats a server's words.
WHY_VOID = {
    Turn.State.FAILED: "A model failed to reply, so this turn does not count.",
    Turn.State.TIMED_OUT: "A model took too long, so this turn does not count.",
    Turn.State.TOO_LONG: "A model had no room for so long a message, so this turn does not count.",
    Turn.State.STOPPED: "The replies were stopped, so this turn does not count.",
}


@dataclass(frozen=True)
class TurnResult:
    """The replies are as much as the voter may have seen."""

    state: Turn.State
    a: Completion = field(default_factory=Completion)
    b: Completion = field(default_factory=Completion)
    error: Exception | None = None

    @property
    def dropped_history(self) -> bool:
        """Of either side: to say which would tell the smaller model."""
        return self.a.dropped_history or self.b.dropped_history

    def require_complete(self) -> None:
        if self.state != Turn.State.COMPLETE:
            refusal = ModelTimedOut if self.state == Turn.State.TIMED_OUT else ModelFailed
            raise refusal(WHY_VOID[self.state])


def finish_turn(started: StartedTurn, result: TurnResult) -> TurnResult:
    """Returns the result that stands: the turn may have been voided meanwhile."""
    leaked = _leaks(started.a, result.a) or _leaks(started.b, result.b)
    is_complete = result.state == Turn.State.COMPLETE
    stored = _store(started, result, leaked, _summary(started, result) if is_complete else {})
    if is_complete:
        report_good_reply(started.a.submission)
        report_good_reply(started.b.submission)
    standing = result if stored else TurnResult(Turn.State.STOPPED)
    TURNS.labels(standing.state).inc()
    return standing


def settle_failure(
    started: StartedTurn, failed: dict[Side, Diagnosis], completed: dict[Side, Completion]
) -> None:
    """After a void turn: a side that its prompt beat loses to a side that completed."""
    sides = {Side.A: started.a, Side.B: started.b}
    for side, diagnosis in failed.items():
        record_failure(sides[side].submission, diagnosis, sides[side].request)
    for side, completion in completed.items():
        report_good_reply(sides[side].submission)
        # Its figures count, but nobody will read it.
        unread = replace(completion, text="", reasoning="", tool_calls=[])
        with write_transaction():
            _reply(None, side, sides[side].submission, unread).save()
        if any(diagnosis.may_forfeit for diagnosis in failed.values()):
            digest = _prompt_digest(started)
            store_forfeit(started.turn.battle, started.caller, winner=side, prompt_digest=digest)


@write_transaction()
def _store(
    started: StartedTurn, result: TurnResult, leaked: bool, summary: dict[str, object]
) -> bool:
    Voter.objects.select_for_update(no_key=True).values("pk").get(pk=started.conversation.voter_id)
    battle = Battle.objects.filter(pk=started.turn.battle_id)
    turn = Turn.objects.filter(pk=started.turn.pk, state=Turn.State.REPLYING)
    stored = bool(turn.update(state=result.state, dropped_history=result.dropped_history))
    if stored and result.state == Turn.State.COMPLETE:
        Reply.objects.bulk_create(
            [
                _reply(started.turn, Side.A, started.a.submission, result.a),
                _reply(started.turn, Side.B, started.b.submission, result.b),
            ]
        )
    if stored:
        # A new pair that fails is replaced for free, but not for outlasting a long request.
        was_read = result.state == Turn.State.TIMED_OUT and (result.a.text or result.b.text)
        waiver = {"waived": True} if result.error and started.has_new_pair and not was_read else {}
        battle.update(replying_until=None, **summary, **waiver)
    if leaked:
        record_leak(started.turn.battle)
    return stored


def _reply(turn: Turn | None, side: Side, submission: Submission, completion: Completion) -> Reply:
    return Reply(
        turn=turn,
        side=side,
        submission=submission,
        member_id=completion.member_id,
        text=_all_shown(completion),
        reasoning=completion.reasoning[:MAX_REASONING_LENGTH],
        finish_reason=completion.finish_reason or "",
        input_tokens=completion.usage.input_tokens,
        output_tokens=completion.usage.output_tokens,
        cost_usd=completion.usage.cost_usd,
        first_token_seconds=completion.first_token_seconds,
        total_seconds=completion.total_seconds,
    )


def _summary(started: StartedTurn, result: TurnResult) -> dict[str, object]:
    battle = started.turn.battle
    own = [turn for turn in started.earlier if turn.battle_id == battle.pk]
    digest, suggested = _prompt_digest(started), is_suggested(started.turn.prompt)
    return {
        "complete_turns": len(own) + 1,
        "style": style_columns(
            a=count_style("\n".join([*(turn.reply(Side.A).text for turn in own), result.a.text])),
            b=count_style("\n".join([*(turn.reply(Side.B).text for turn in own), result.b.text])),
        ),
        "prompt_digest": digest,
        "is_repeat": is_past_allowance(
            started.conversation.voter_id, digest, is_suggested=suggested
        ),
    }


def _prompt_digest(started: StartedTurn) -> str:
    """Of all that the voter wrote, so "Go on" in two different chats is no repeat."""
    prompts = [each.text for each in started.a.request.messages if each.role == "user"]
    words = re.findall(r"[^\s.,;:!?]+", " ".join(prompts).casefold())
    return fingerprint("prompt", f"{started.conversation.character_id}:{' '.join(words)}")


def _leaks(side: TurnSide, reply: Completion) -> bool:
    return NameMask(side.identities, side.request).leaks(_all_shown(reply))


def _all_shown(reply: Completion) -> str:
    """A duel's voter judges its tool calls too."""
    calls = (f"{call.name}({call.arguments})" for call in reply.tool_calls)
    return "\n\n".join(filter(None, (reply.text, *calls)))
