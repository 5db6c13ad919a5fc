"""The battles that a submission won and lost. Nothing here tells who voted."""

from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from django.db.models import Prefetch, Q, QuerySet

from arena.battles.models import Conversation, Exclusion, Outcome, Side, Turn, Vote
from arena.submissions.models import Submission

FILTERS = {"": "All", "won": "Won", "lost": "Lost", "tied": "Tied", "commented": "With a comment"}


class Exchange(NamedTuple):
    prompt: str
    own_reply: str
    other_reply: str


@dataclass(frozen=True)
class Result:
    verdict: str
    opponent: Submission
    day: date | None
    category: str
    comment: str
    not_counted: str
    is_forfeit: bool
    is_private: bool
    exchanges: list[Exchange]


def revealed_votes(submission: Submission, only: str = "") -> QuerySet[Vote]:
    """Newest first. An owner may be a voter too, so a pick waits for its conversation's end."""
    as_a, as_b = Q(submission_a=submission), Q(submission_b=submission)
    conditions = {
        "won": (as_a & Q(outcome=Outcome.A)) | (as_b & Q(outcome=Outcome.B)),
        "lost": (as_a & Q(outcome=Outcome.B)) | (as_b & Q(outcome=Outcome.A)),
        "tied": Q(outcome__in=[Outcome.TIE, Outcome.BOTH_BAD]),
        "commented": Q(comment__isnull=False),
    }
    revealed = Q(battle__conversation__mode=Conversation.Mode.COMPARE) | Q(
        battle__conversation__ended_at__isnull=False
    )
    turns = Prefetch("battle__turns", Turn.objects.filter(state=Turn.State.COMPLETE).with_replies())
    return (
        Vote.objects.filter(as_a | as_b, revealed, conditions.get(only, Q()))
        .select_related("submission_a", "submission_b", "battle", "comment", "voter")
        .prefetch_related(turns)
        .order_by("-id")
    )


def result_of(vote: Vote, submission: Submission, *, with_product_text: bool = False) -> Result:
    is_private = bool(vote.voter and vote.voter.product_id) and not with_product_text
    is_a = vote.submission_a_id == submission.pk
    own, other = (Side.A, Side.B) if is_a else (Side.B, Side.A)
    verdicts: dict[str, str] = {own: "Won", other: "Lost", Outcome.TIE: "Tied"}
    turns = vote.battle.turns.all() if vote.battle and not is_private else []

    return Result(
        verdict=verdicts.get(vote.outcome, "Both bad"),
        opponent=vote.submission_b if is_a else vote.submission_a,
        day=vote.created_at.date() if vote.created_at else None,
        category=vote.category,
        comment=vote.comment.text if hasattr(vote, "comment") else "",
        not_counted=_why_not_counted(vote),
        is_forfeit=vote.is_forfeit,
        is_private=is_private,
        exchanges=[
            Exchange(turn.prompt, turn.reply(own).text, turn.reply(other).text) for turn in turns
        ],
    )


def _why_not_counted(vote: Vote) -> str:
    if vote.counted:
        return ""
    # The other reasons say something about the voter.
    return vote.explanation if vote.excluded_reason == Exclusion.LEAK else "This vote is left out."
