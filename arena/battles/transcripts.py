"""A conversation as its voter may see it. A model is in here only once it is revealed."""

from dataclasses import dataclass
from enum import StrEnum

from django.conf import settings
from django.db.models import Q
from django.db.models.functions import Now

from arena.battles.models import Character, Conversation, Outcome, Reply, Side, Turn, Vote
from arena.battles.turns.history import greeting_of
from arena.battles.turns.results import WHY_VOID
from arena.submissions.models import Submission


class Phase(StrEnum):
    EMPTY = "empty"
    REPLYING = "replying"
    VOID = "void"
    VOTING = "voting"
    PICKED = "picked"
    REVEALED = "revealed"
    ERASED = "erased"


@dataclass(frozen=True)
class ShownReply:
    side: Side
    text: str
    finish_reason: str | None
    is_winner: bool
    submission: Submission | None
    # Only once the model is revealed, since a trace is not masked.
    reasoning: str | None
    # None unless the voter has reported it.
    report_reason: str | None


@dataclass(frozen=True)
class ShownTurn:
    id: int
    state: Turn.State
    prompt: str
    reply_a: ShownReply
    reply_b: ShownReply
    outcome: Outcome | None
    revealed_vote: Vote | None
    is_redrawn: bool
    dropped_history: bool
    comment: str

    @property
    def replies(self) -> tuple[ShownReply, ShownReply]:
        return self.reply_a, self.reply_b

    @property
    def why_void(self) -> str:
        return WHY_VOID.get(self.state, "")


@dataclass(frozen=True)
class Transcript:
    mode: str
    character: Character | None
    conversation: Conversation | None = None
    turns: tuple[ShownTurn, ...] = ()

    @property
    def is_pick(self) -> bool:
        return self.mode == Conversation.Mode.PICK

    @property
    def character_name(self) -> str:
        """Like the greeting, it stays as it was when the conversation began."""
        if self.conversation and self.conversation.persona:
            return self.conversation.persona["bot_name"]
        return self.character.name if self.character else ""

    @property
    def greeting(self) -> str:
        if self.conversation:
            return self.conversation.greeting
        return greeting_of(self.character) if self.character else ""

    @property
    def latest(self) -> ShownTurn | None:
        return self.turns[-1] if self.turns else None

    @property
    def revealed_turns(self) -> list[ShownTurn]:
        """One turn for each revealed vote."""
        return list(
            {turn.revealed_vote: turn for turn in self.turns if turn.revealed_vote}.values()
        )

    @property
    def phase(self) -> Phase:
        if self.conversation and self.conversation.erased_at:
            return Phase.ERASED
        if self.revealed_turns or (self.conversation and self.conversation.ended_at):
            return Phase.REVEALED
        if self.latest is None:
            return Phase.EMPTY
        if self.latest.state == Turn.State.REPLYING:
            return Phase.REPLYING
        if self.latest.why_void:
            return Phase.VOID
        return Phase.PICKED if self.latest.outcome else Phase.VOTING

    @property
    def can_vote(self) -> bool:
        """A void turn leaves the complete ones before it to be judged."""
        return self.phase == Phase.VOTING or (
            self.phase == Phase.VOID and not self.is_pick and len(self.turns) > 1
        )

    @property
    def can_reveal(self) -> bool:
        is_paused = self.phase in (Phase.PICKED, Phase.VOID)
        return self.is_pick and is_paused and any(turn.outcome for turn in self.turns)

    @property
    def is_full(self) -> bool:
        return len(self.turns) >= settings.RINGSIDE_MAX_TURNS and self.phase != Phase.VOID

    @property
    def can_send(self) -> bool:
        goes_on = self.phase == (Phase.PICKED if self.is_pick else Phase.VOTING)
        return (goes_on and not self.is_full) or self.phase in (Phase.EMPTY, Phase.VOID)


def transcript_of(conversation: Conversation) -> Transcript:
    turns = (
        Turn.objects.filter(battle__conversation=conversation)
        .select_related("battle__vote__comment")
        .with_replies()
        .prefetch_related("reports")
        .annotate(is_held=Q(battle__replying_until__gt=Now()))
    )
    is_revealed = conversation.reveals_votes and any(hasattr(t.battle, "vote") for t in turns)
    traces = _reasoning_in(conversation) if is_revealed else {}
    shown = tuple(_shown(turn, conversation, traces, is_held=turn.is_held) for turn in turns)
    if conversation.ended_at or any(turn.revealed_vote for turn in shown):
        shown = tuple(turn for turn in shown if not turn.why_void)
    return Transcript(conversation.mode, conversation.character, conversation, shown)


def opening_transcript(conversation: Conversation, turn: Turn) -> Transcript:
    """What `transcript_of` gives as the first turn starts, without a query."""
    a, b = (
        ShownReply(
            side, "", None, is_winner=False, submission=None, reasoning=None, report_reason=None
        )
        for side in Side
    )
    shown = ShownTurn(
        id=turn.pk,
        state=Turn.State.REPLYING,
        prompt=turn.prompt,
        reply_a=a,
        reply_b=b,
        outcome=None,
        revealed_vote=None,
        is_redrawn=turn.battle.redrawn,
        dropped_history=False,
        comment="",
    )
    return Transcript(conversation.mode, conversation.character, conversation, (shown,))


def _reasoning_in(conversation: Conversation) -> dict[tuple[int, str], str]:
    """A guard judges only the answer, so a guarded model's reasoning is never shown."""
    replies = Reply.objects.filter(
        turn__battle__conversation=conversation,
        submission__guard_model=None,
        member__guard_model=None,
    )
    rows = replies.values_list("turn", "side", "reasoning")
    return {(turn, side): reasoning.strip() for turn, side, reasoning in rows}


def _shown(
    turn: Turn, conversation: Conversation, traces: dict[tuple[int, str], str], *, is_held: bool
) -> ShownTurn:
    has_lost_its_process = turn.state == Turn.State.REPLYING and not is_held
    vote = getattr(turn.battle, "vote", None)
    revealed = vote if conversation.reveals_votes else None
    comment = getattr(vote, "comment", None)
    reports = {report.side: report.reason for report in turn.reports.all()}
    reply_a, reply_b = (
        ShownReply(
            side,
            turn.reply(side).text,
            turn.reply(side).finish_reason or None,
            is_winner=vote is not None and vote.outcome == side,
            submission=getattr(revealed, f"submission_{side}", None),
            reasoning=traces.get((turn.pk, side), "") if revealed else None,
            report_reason=reports.get(side),
        )
        for side in Side
    )
    return ShownTurn(
        id=turn.pk,
        state=Turn.State.FAILED if has_lost_its_process else Turn.State(turn.state),
        prompt=turn.prompt,
        reply_a=reply_a,
        reply_b=reply_b,
        outcome=Outcome(vote.outcome) if vote else None,
        revealed_vote=revealed,
        is_redrawn=turn.battle.redrawn and not turn.battle.waived,
        dropped_history=turn.dropped_history,
        comment=comment.text if comment else "",
    )
