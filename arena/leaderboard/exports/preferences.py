"""Votes as a prompt, a chosen reply and a rejected one, for training."""

import re
from collections.abc import Callable, Iterator, Sequence

from django.db.models import Exists, OuterRef, Q, QuerySet

from arena.battles.models import Outcome, Reply, Side, Turn, Vote
from arena.battles.moderation.disputes import open_disputes, suspect_votes
from arena.leaderboard.exports.contents import (
    ROWS_AT_ONCE_WITH_TEXT,
    batches_of,
    chosen_votes,
    texts_of,
)
from arena.leaderboard.slices.selection import EVERYTHING, Slice
from inference.training.job import Messages, Pair
from ratings.formats import Message

_ROLES = {
    **dict.fromkeys(["system", "developer"], "system"),
    **dict.fromkeys(["user", "human"], "user"),
    **dict.fromkeys(["assistant", "gpt", "model"], "assistant"),
}
# The arena keeps reasoning apart, but an imported reply may open with it.
_REASONING = re.compile(r"\A\s*<think>.*?(</think>\s*|\Z)", re.DOTALL)
_product_filters: list[Callable[[], Q]] = []


def admit_product_votes(allowed: Callable[[], Q]) -> None:
    """For the app that knows which products may train models. Call it once, at the start."""
    _product_filters.append(allowed)


def preference_pairs(among: Slice = EVERYTHING, *, model: str = "") -> Iterator[Pair]:
    """With `model`, only the votes on that one. The caller checks who may read them."""
    return _pairs(_fit_for_training(chosen_votes(among, model)))


def _fit_for_training(votes: QuerySet[Vote]) -> QuerySet[Vote]:
    allowed = Q(voter=None) | Q(voter__scope__gte=0)
    for products in _product_filters:
        allowed |= products()
    unequal = Q(dropped_history=True) | Q(replies__finish_reason=Reply.FinishReason.TOOL_CALLS)
    votes = votes.filter(
        allowed,
        Q(battle__isnull=False, battle__conversation__erased_at=None)
        | Q(imported_text__isnull=False),
        ~Exists(Turn.objects.filter(unequal, battle=OuterRef("battle"), state=Turn.State.COMPLETE)),
        outcome__in=[Outcome.A, Outcome.B],
        excluded_reason="",
        is_forfeit=False,
    )
    for dispute in open_disputes():
        votes = votes.exclude(pk__in=suspect_votes(dispute).values("pk"))
    return votes


def _pairs(votes: QuerySet[Vote]) -> Iterator[Pair]:
    for rows in batches_of(votes, ["id", "battle", "outcome", "voter"], ROWS_AT_ONCE_WITH_TEXT):
        for row, texts in zip(rows, texts_of(rows, with_greeting=True), strict=True):
            a, b = (_messages(texts.get(side, ())) for side in (Side.A, Side.B))
            won, lost = (a, b) if row.outcome == Outcome.A else (b, a)
            if _differ_only_in_the_reply(won, lost):
                voter = str(row.voter or "")
                yield Pair(prompt=won[:-1], chosen=won[-1:], rejected=lost[-1:], voter_key=voter)


def _messages(conversation: Sequence[Message]) -> Messages:
    """Empty if a role is one that no chat template knows."""
    roles = [_ROLES.get(message.role.lower(), "") for message in conversation]
    return [
        {"role": role, "content": _REASONING.sub("", text) if role == "assistant" else text}
        for role, (_, text) in zip(roles, conversation, strict=True)
        if all(roles)
    ]


def _differ_only_in_the_reply(one: Messages, other: Messages) -> bool:
    """After a second turn side by side, each model answers a history of its own."""
    return (
        one[:-1] == other[:-1]
        and len(one) > 1
        and one[-2]["role"] == "user"
        and one[-1]["role"] == other[-1]["role"] == "assistant"
        and all(message["content"].strip() for message in (*one[-2:], other[-1]))
        and one[-1] != other[-1]
    )
