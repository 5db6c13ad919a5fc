"""Which votes an export holds, and their text, a batch at a time."""

from collections.abc import Iterator, Sequence
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet

from arena.battles.models import Battle, Conversation, ImportedText, Side, Turn, Vote
from arena.core.errors import InvalidInput, NotFound
from arena.leaderboard.imports.models import published_votes
from arena.leaderboard.slices.selection import Slice
from arena.submissions.lookup import find_submission
from arena.submissions.models import Submission
from ratings.formats import Message

ROWS_AT_ONCE_WITH_TEXT = 200

Texts = dict[str, tuple[Message, ...]]


def chosen_votes(among: Slice, model: str) -> QuerySet[Vote]:
    # Fixed now, so that an import that finishes meanwhile is left out whole.
    imported = published_votes().filter(battle=None).order_by("-id")
    last_imported = imported.values_list("id", flat=True).first() or 0
    votes = among.of_table(Vote.objects.filter(Q(battle__isnull=False) | Q(id__lte=last_imported)))
    if not model:
        return votes
    try:
        submission = find_submission(model, Submission.objects.all())
    except NotFound:
        raise InvalidInput({"model": "No model has this id."}) from None
    return votes.filter(Q(submission_a=submission) | Q(submission_b=submission))


def batches_of(votes: QuerySet[Vote], fields: Sequence[str], size: int) -> Iterator[list[Any]]:
    after = 0
    while rows := list(
        votes.filter(id__gt=after).order_by("id").values_list(*fields, named=True)[:size]
    ):
        yield rows
        after = rows[-1].id


def texts_of(rows: Sequence[Any], *, with_greeting: bool = False) -> list[Texts]:
    """For rows with a vote's `id` and `battle`. A vote without text has no sides."""
    live = _battle_texts([row.battle for row in rows if row.battle], with_greeting)
    imported = _imported_texts([row.id for row in rows if not row.battle])
    return [live.get(row.battle) or imported.get(row.id, {}) for row in rows]


def _imported_texts(vote_ids: Sequence[int]) -> dict[int, Texts]:
    return {
        row.vote_id: {
            Side.A: tuple(Message(**message) for message in row.conversation_a),
            Side.B: tuple(Message(**message) for message in row.conversation_b),
        }
        for row in ImportedText.objects.filter(vote__in=vote_ids)
    }


def _battle_texts(battle_ids: Sequence[int], with_greeting: bool) -> dict[int, Texts]:
    """Each side of each battle, led by the system text and the replies that were picked earlier."""
    conversations = Battle.objects.filter(pk__in=battle_ids).values("conversation")
    turns = Turn.objects.filter(battle__conversation__in=conversations, state=Turn.State.COMPLETE)
    openings = Conversation.objects.filter(pk__in=conversations).values_list(
        "pk", "system_text", "greeting", "history"
    )
    history: dict[UUID, tuple[Message, ...]] = {
        key: (
            *([Message("system", text)] if text else []),
            *([Message("assistant", greeting)] if greeting and with_greeting else []),
            *(Message(**each) for each in before),
        )
        for key, text, greeting, before in openings
    }
    texts: dict[int, Texts] = {}
    for turn in turns.select_related("battle__vote").with_replies():
        conversation = turn.battle.conversation_id
        sides = texts.setdefault(turn.battle_id, dict.fromkeys(Side.values, history[conversation]))
        for side in sides:
            reply = turn.reply(side).text
            sides[side] += (Message("user", turn.prompt), Message("assistant", reply))
        if vote := getattr(turn.battle, "vote", None):
            history[conversation] = sides.get(vote.outcome, ())
    return texts
