"""Storing how a turn ended, and what that means for the vote."""

import re
from dataclasses import dataclass, field
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from arena.battles.models import Battle, Reply, Side, Turn, Voter
from arena.battles.models.votes import style_columns
from arena.battles.turns.leaks import Identity, names_itself
from arena.battles.turns.starting import StartedTurn, TurnSide
from arena.battles.turns.suggestions import is_suggested
from arena.battles.voting.exclusions import record_leak
from arena.core.database import write_transaction
from arena.core.encryption import fingerprint
from arena.core.errors import ModelFailed, ModelTimedOut
from arena.core.metrics import TURNS
from arena.submissions.availability import report_failed_reply, report_good_reply
from arena.submissions.models import Submission
from inference.chat.events import Completion
from inference.prompts.personas import persona_of
from ratings.formats.style import count_style

# None of these says which side it was, or repeats a server's words.
WHY_VOID = {
    Turn.State.FAILED: "A model failed to reply, so this turn does not count.",
    Turn.State.TIMED_OUT: "A model took too long, so this turn does not count.",
    Turn.State.STOPPED: "The replies were stopped, so this turn does not count.",
}


@dataclass(frozen=True)
class TurnResult:
    """The replies are as much as the voter may have seen."""

    state: Turn.State
    a: Completion = field(default_factory=Completion)
    b: Completion = field(default_factory=Completion)
    culprit: Submission | None = None
    error: Exception | None = None

    def require_complete(self) -> None:
        if self.state != Turn.State.COMPLETE:
            refusal = ModelTimedOut if self.state == Turn.State.TIMED_OUT else ModelFailed
            raise refusal(WHY_VOID[self.state])


def finish_turn(started: StartedTurn, result: TurnResult) -> TurnResult:
    """Returns the result that stands: the turn may have been voided meanwhile."""
    leaked = _leaks(started.a, result.a.text) or _leaks(started.b, result.b.text)
    is_complete = result.state == Turn.State.COMPLETE
    stored = _store(started, result, leaked, _summary(started, result) if is_complete else {})
    if result.culprit and result.error:
        report_failed_reply(result.culprit, result.error)
    elif is_complete:
        report_good_reply(started.a.submission)
        report_good_reply(started.b.submission)
    standing = result if stored else TurnResult(Turn.State.STOPPED)
    TURNS.labels(standing.state).inc()
    return standing


@write_transaction()
def _store(
    started: StartedTurn, result: TurnResult, leaked: bool, summary: dict[str, object]
) -> bool:
    Voter.objects.select_for_update(no_key=True).values("pk").get(pk=started.conversation.voter_id)
    battle = Battle.objects.filter(pk=started.turn.battle_id)
    turn = Turn.objects.filter(pk=started.turn.pk, state=Turn.State.REPLYING)
    stored = bool(turn.update(state=result.state))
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


def _reply(turn: Turn, side: Side, submission: Submission, completion: Completion) -> Reply:
    return Reply(
        turn=turn,
        side=side,
        submission=submission,
        member_id=completion.member_id,
        text=completion.text,
        reasoning=completion.reasoning,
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
    prompts = [*(turn.prompt for turn in started.earlier), started.turn.prompt]
    words = re.findall(r"[^\s.,;:!?]+", " ".join(prompts).casefold())
    digest = fingerprint("prompt", f"{started.conversation.character_id}:{' '.join(words)}")
    return {
        "complete_turns": len(own) + 1,
        "style": style_columns(
            a=count_style("\n".join([*(turn.reply(Side.A).text for turn in own), result.a.text])),
            b=count_style("\n".join([*(turn.reply(Side.B).text for turn in own), result.b.text])),
        ),
        "prompt_digest": digest,
        "is_repeat": _is_repeat(started, digest),
    }


def _is_repeat(started: StartedTurn, digest: str) -> bool:
    allowance = settings.RINGSIDE_PROMPT_REPEATS * (2 if is_suggested(started.turn.prompt) else 1)
    alike = Battle.objects.filter(
        conversation__voter=started.conversation.voter_id,
        prompt_digest=digest,
        created_at__gt=timezone.now() - timedelta(days=1),
    )
    return alike.count() >= max(allowance, 1)


def _leaks(side: TurnSide, reply: str) -> bool:
    submission, persona = side.submission, persona_of(side.request)
    repo = submission.model_repo
    names = (repo, submission.model_name, submission.endpoint_model)
    identity = Identity(
        identifiers=(submission.submission_id, *([repo] if "/" in repo else [])),
        names=tuple(filter(None, names)),
    )
    return names_itself(
        reply,
        identity,
        prompts=[message.text for message in side.request.messages if message.role == "user"],
        persona=f"{persona.bot_name} {persona.memory} {persona.prompt}",
    )
