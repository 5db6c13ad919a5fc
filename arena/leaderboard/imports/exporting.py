"""The arena's votes as a file, a batch at a time."""

from collections.abc import AsyncIterator, Iterator, Sequence
from functools import lru_cache
from typing import Any
from uuid import UUID

from django.db.models import Q
from django.http import StreamingHttpResponse

from arena.accounts.access import require_operator
from arena.accounts.models import User
from arena.battles.models import Battle, Conversation, ImportedText, Side, Turn, Voter
from arena.battles.models import Vote as StoredVote
from arena.battles.models.votes import STYLE_FIELDS
from arena.core.audit import record_action
from arena.core.database import in_database_thread, write_transaction
from arena.core.encryption import fingerprint
from arena.leaderboard.imports.models import published_votes
from arena.leaderboard.slices.selection import EVERYTHING, Slice
from ratings.formats import Message, Outcome, Style, Vote, encode_votes

CONTENT_TYPES = {
    "jsonl": "application/jsonl",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
}
ROWS_AT_ONCE = 2000
ROWS_AT_ONCE_WITH_TEXT = 200
_FIELDS = [
    *("id", "key", "submission_a__submission_id", "submission_b__submission_id", "outcome"),
    *("chance_a", "voter", "voter__kind", "voter__name", "created_at", "category"),
    *("tags", "language", "topic", "source", "source__kind", "source__name"),
    *("excluded_reason", "battle", "prompt", "battle__prompt_digest", *STYLE_FIELDS),
]

Texts = dict[str, tuple[Message, ...]]


def export_votes(
    file_format: str, *, text: bool, actor: User | None, among: Slice = EVERYTHING
) -> Iterator[Vote]:
    require_operator(actor)
    with write_transaction():
        record_action(actor, "export votes", detail=file_format + (", with text" if text else ""))
    return _votes(among, text=text)


def export_response(
    file_format: str, *, text: bool, actor: User, among: Slice
) -> StreamingHttpResponse:
    votes = export_votes(file_format, text=text, actor=actor, among=among)
    return StreamingHttpResponse(
        _off_the_loop(encode_votes(votes, file_format, text=text)),
        content_type=CONTENT_TYPES[file_format],
        headers={
            "Content-Disposition": f'attachment; filename="votes.{file_format}"',
            "Cache-Control": "no-store",
        },
    )


async def _off_the_loop(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    """Under ASGI, Django would collect a plain iterator whole before sending any of it."""
    while (chunk := await in_database_thread(next, chunks, None)) is not None:
        yield chunk


def _votes(chosen: Slice, *, text: bool) -> Iterator[Vote]:
    # Fixed now, so that an import that finishes meanwhile is left out whole.
    imported = published_votes().filter(battle=None).order_by("-id")
    last_imported = imported.values_list("id", flat=True).first() or 0
    votes = StoredVote.objects.filter(Q(battle__isnull=False) | Q(id__lte=last_imported))
    votes = chosen.of_table(votes)
    size, after = ROWS_AT_ONCE_WITH_TEXT if text else ROWS_AT_ONCE, 0
    while rows := list(
        votes.filter(id__gt=after).order_by("id").values_list(*_FIELDS, named=True)[:size]
    ):
        texts = _texts([row.battle for row in rows if row.battle]) if text else {}
        kept = _imported_texts([row.id for row in rows if not row.battle]) if text else {}
        yield from (_vote(row, texts.get(row.battle) or kept.get(row.id, {})) for row in rows)
        after = rows[-1].id


def _vote(row: Any, texts: Texts) -> Vote:
    style_a, style_b = row[-8:-4], row[-4:]
    return Vote(
        model_a=row.submission_a__submission_id,
        model_b=row.submission_b__submission_id,
        outcome=Outcome(row.outcome),
        voter=_name(row.voter, row.voter__kind, row.voter__name),
        time=row.created_at,
        category=row.category,
        style_a=None if None in style_a else Style(*style_a),
        style_b=None if None in style_b else Style(*style_b),
        conversation_a=texts.get(Side.A),
        conversation_b=texts.get(Side.B),
        excluded_reason=row.excluded_reason,
        chance_a=row.chance_a,
        key=row.key,
        prompt=row.prompt or row.battle__prompt_digest or "",
        tags=tuple(row.tags.split(",")) if row.tags else (),
        language=row.language or "",
        topic=row.topic or "",
        network=_name(row.source, row.source__kind, row.source__name),
    )


def _name(voter_id: int | None, kind: str | None, name: str) -> str:
    return name if kind == Voter.Kind.IMPORTED else _pseudonym(voter_id)


@lru_cache(maxsize=2**14)
def _pseudonym(voter_id: int | None) -> str:
    """The same in every export of this arena, and unlike any other arena's."""
    return f"voter-{fingerprint('exported voter', str(voter_id))[:20]}" if voter_id else ""


def _imported_texts(vote_ids: Sequence[int]) -> dict[int, Texts]:
    return {
        row.vote_id: {
            Side.A: tuple(Message(**message) for message in row.conversation_a),
            Side.B: tuple(Message(**message) for message in row.conversation_b),
        }
        for row in ImportedText.objects.filter(vote__in=vote_ids)
    }


def _texts(battle_ids: Sequence[int]) -> dict[int, Texts]:
    """Each side of each battle, led by the system text and the replies that were picked earlier."""
    conversations = Battle.objects.filter(pk__in=battle_ids).values("conversation")
    turns = Turn.objects.filter(battle__conversation__in=conversations, state=Turn.State.COMPLETE)
    openings = Conversation.objects.filter(pk__in=conversations).values_list(
        "pk", "system_text", "history"
    )
    history: dict[UUID, tuple[Message, ...]] = {
        key: (*([Message("system", text)] if text else []), *(Message(**each) for each in before))
        for key, text, before in openings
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
