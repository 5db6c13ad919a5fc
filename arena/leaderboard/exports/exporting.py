"""The arena's votes as a file, a batch at a time."""

from collections.abc import AsyncIterator, Iterator
from functools import lru_cache
from itertools import repeat
from typing import Any

from django.db.models import QuerySet
from django.http import StreamingHttpResponse

from arena.accounts.access import require_operator
from arena.accounts.models import User
from arena.battles.models import Side, Voter
from arena.battles.models import Vote as StoredVote
from arena.battles.models.votes import STYLE_FIELDS
from arena.core.audit import record_action
from arena.core.database import in_database_thread, write_transaction
from arena.core.encryption import fingerprint
from arena.core.errors import InvalidInput
from arena.leaderboard.exports.contents import (
    ROWS_AT_ONCE_WITH_TEXT,
    Texts,
    batches_of,
    chosen_votes,
    texts_of,
)
from arena.leaderboard.exports.preferences import preference_pairs
from arena.leaderboard.slices.selection import EVERYTHING, Slice
from ratings.formats import Outcome, Style, Vote, encode_votes
from ratings.formats.writers import PREFERENCE_FORMATS, encode_preferences

CONTENT_TYPES = {
    "jsonl": "application/jsonl",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
}
ROWS_AT_ONCE = 2000
_FIELDS = [
    *("id", "key", "submission_a__submission_id", "submission_b__submission_id", "outcome"),
    *("chance_a", "voter", "voter__kind", "voter__name", "created_at", "category"),
    *("tags", "language", "topic", "source", "source__kind", "source__name"),
    *("excluded_reason", "battle", "prompt", "battle__prompt_digest", *STYLE_FIELDS),
]


def export_votes(
    file_format: str, *, text: bool, actor: User | None, among: Slice = EVERYTHING, model: str = ""
) -> Iterator[Vote]:
    require_operator(actor)
    votes = chosen_votes(among, model)
    with write_transaction():
        record_action(actor, "export votes", detail=file_format + (", with text" if text else ""))
    return _votes(votes, text=text)


def export_preferences(
    file_format: str, *, actor: User | None, among: Slice = EVERYTHING, model: str = ""
) -> Iterator[dict[str, Any]]:
    require_operator(actor)
    if file_format not in PREFERENCE_FORMATS:
        raise InvalidInput({"format": "Preference data is written as jsonl or parquet."})
    pairs = preference_pairs(among, model=model)
    with write_transaction():
        record_action(actor, "export votes", detail=f"{file_format}, as preference data")
    return (pair.for_trl() for pair in pairs)


def export_response(
    file_format: str, *, layout: str, text: bool, actor: User, among: Slice, model: str
) -> StreamingHttpResponse:
    if layout == "preference":
        rows = export_preferences(file_format, actor=actor, among=among, model=model)
        chunks = encode_preferences(rows, file_format)
    else:
        votes = export_votes(file_format, text=text, actor=actor, among=among, model=model)
        chunks = encode_votes(votes, file_format, text=text)
    return StreamingHttpResponse(
        _off_the_loop(chunks),
        content_type=CONTENT_TYPES[file_format],
        headers={
            "Content-Disposition": f'attachment; filename="{layout}.{file_format}"',
            "Cache-Control": "no-store",
        },
    )


async def _off_the_loop(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    """Under ASGI, Django would collect a plain iterator whole before sending any of it."""
    while (chunk := await in_database_thread(next, chunks, None)) is not None:
        yield chunk


def _votes(votes: QuerySet[StoredVote], *, text: bool) -> Iterator[Vote]:
    for rows in batches_of(votes, _FIELDS, ROWS_AT_ONCE_WITH_TEXT if text else ROWS_AT_ONCE):
        yield from map(_vote, rows, texts_of(rows) if text else repeat({}))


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
