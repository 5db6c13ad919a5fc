"""Storing how a turn ended, and what that means for the vote."""

import re
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from arena.battles.models import Battle, Turn, Voter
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
    reply_a: str = ""
    reply_b: str = ""
    culprit: Submission | None = None
    error: Exception | None = None

    def require_complete(self) -> None:
        if self.state != Turn.State.COMPLETE:
            refusal = ModelTimedOut if self.state == Turn.State.TIMED_OUT else ModelFailed
            raise refusal(WHY_VOID[self.state])


def finish_turn(started: StartedTurn, result: TurnResult) -> TurnResult:
    """Returns the result that stands: the turn may have been voided meanwhile."""
    leaked = _leaks(started.a, result.reply_a) or _leaks(started.b, result.reply_b)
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
    replies = {"reply_a": result.reply_a, "reply_b": result.reply_b} if summary else {}
    turn = Turn.objects.filter(pk=started.turn.pk, state=Turn.State.REPLYING)
    stored = bool(turn.update(state=result.state, **replies))
    if stored:
        # A new pair that fails is replaced for free, but not for outlasting a long request.
        was_read = result.state == Turn.State.TIMED_OUT and (result.reply_a or result.reply_b)
        waiver = {"waived": True} if result.error and started.has_new_pair and not was_read else {}
        battle.update(replying_until=None, **summary, **waiver)
    if leaked:
        record_leak(started.turn.battle)
    return stored


def _summary(started: StartedTurn, result: TurnResult) -> dict[str, object]:
    battle = started.turn.battle
    own = [turn for turn in started.earlier if turn.battle_id == battle.pk]
    prompts = [*(turn.prompt for turn in started.earlier), started.turn.prompt]
    words = re.findall(r"[^\s.,;:!?]+", " ".join(prompts).casefold())
    digest = fingerprint("prompt", f"{started.conversation.character_id}:{' '.join(words)}")
    return {
        "complete_turns": len(own) + 1,
        "style": style_columns(
            a=count_style("\n".join([*(turn.reply_a for turn in own), result.reply_a])),
            b=count_style("\n".join([*(turn.reply_b for turn in own), result.reply_b])),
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
    submission, chat = side.submission, side.chat
    repo = submission.model_repo
    names = (repo, submission.model_name, submission.endpoint_model)
    identity = Identity(
        identifiers=(submission.submission_id, *([repo] if "/" in repo else [])),
        names=tuple(filter(None, names)),
    )
    return names_itself(
        reply,
        identity,
        prompts=[message.text for message in chat.messages if message.role == "user"],
        persona=f"{chat.bot_name} {chat.memory} {chat.prompt}",
    )
