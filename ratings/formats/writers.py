"""Votes in Ringside's own layout, which the readers give back unchanged, or as preferences."""

import csv
import io
import json
import secrets
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from itertools import islice
from typing import IO, Any

from ratings.formats.containers.tables import escape_cell
from ratings.formats.fields import Fields
from ratings.formats.layouts.conversations import STYLE_COLUMNS
from ratings.formats.layouts.details import holds_address, pseudonym
from ratings.formats.values import whole_text
from ratings.formats.vote import Conversation, Outcome, Vote

EXPORT_FORMATS = ("jsonl", "csv", "parquet")
EXPORT_LAYOUTS = ("votes", "preference")
PREFERENCE_FORMATS = ("jsonl", "parquet")

_COLUMNS = {
    **dict.fromkeys(["vote_key", "model_a", "model_b", "winner", "voter"], "text"),
    "timestamp": "time",
    **dict.fromkeys(["category", "excluded_reason"], "text"),
    "chance_a": "number",
    **dict.fromkeys(STYLE_COLUMNS["a"] + STYLE_COLUMNS["b"], "count"),
    **dict.fromkeys(["prompt", "tags", "language", "topic", "voter_network"], "text"),
}
_TEXT_COLUMNS = dict.fromkeys(["conversation_a", "conversation_b"], "messages")
_WINNERS = {Outcome.A: "model_a", Outcome.B: "model_b"}
_BATCH_ROWS = 20_000
_BATCH_ROWS_WITH_TEXT = 1_000


def write_votes(
    votes: Iterable[Vote], stream: IO[bytes], file_format: str, *, text: bool = False
) -> int:
    """Returns how many votes were written."""
    return _write(votes, stream, lambda counted: encode_votes(counted, file_format, text=text))


def write_preferences(rows: Iterable[Fields], stream: IO[bytes], file_format: str) -> int:
    """Returns how many rows were written."""
    return _write(rows, stream, lambda counted: encode_preferences(counted, file_format))


def _write(
    items: Iterable[Any], stream: IO[bytes], encode: Callable[[Iterator[Any]], Iterator[bytes]]
) -> int:
    count = 0

    def counted() -> Iterator[Any]:
        nonlocal count
        for item in items:
            count += 1
            yield item

    for chunk in encode(counted()):
        stream.write(chunk)
    return count


def encode_votes(votes: Iterable[Vote], file_format: str, *, text: bool = False) -> Iterator[bytes]:
    """The file in pieces, holding one batch of votes at a time. `text` adds the conversations."""
    if file_format not in EXPORT_FORMATS:
        raise ValueError(f"{file_format!r} is not one of {', '.join(EXPORT_FORMATS)}")
    columns = _COLUMNS | _TEXT_COLUMNS if text else _COLUMNS
    salt = secrets.token_bytes()
    rows = (_row(vote, text=text, salt=salt) for vote in votes)
    return _encode(rows, columns, file_format, _BATCH_ROWS_WITH_TEXT if text else _BATCH_ROWS)


def encode_preferences(rows: Iterable[Fields], file_format: str) -> Iterator[bytes]:
    """Rows of `prompt`, `chosen` and `rejected`, each a list of messages, as TRL reads them."""
    columns = dict.fromkeys(["prompt", "chosen", "rejected"], "messages")
    return _encode(iter(rows), columns, file_format, _BATCH_ROWS_WITH_TEXT)


def _encode(
    rows: Iterator[Fields], columns: dict[str, str], file_format: str, batch_rows: int
) -> Iterator[bytes]:
    batches = iter(lambda: list(islice(rows, batch_rows)), [])
    if file_format == "parquet":
        from ratings.formats.containers.parquet import encode_parquet

        return encode_parquet(batches, columns)
    if file_format == "csv":
        return _encode_csv(batches, list(columns))
    return ("".join(f"{_json(row)}\n" for row in batch).encode() for batch in batches)


def _row(vote: Vote, *, text: bool, salt: bytes) -> Fields:
    row: Fields = {
        "vote_key": vote.key,
        "model_a": vote.model_a,
        "model_b": vote.model_b,
        "winner": _WINNERS.get(vote.outcome, str(vote.outcome)),
        # A product that embeds the arena may name its voters by their address.
        "voter": _unless_address(vote.voter, salt),
        "timestamp": vote.time,
        "category": vote.category,
        "excluded_reason": vote.excluded_reason,
        "chance_a": vote.chance_a,
        "prompt": vote.prompt,
        "tags": ",".join(vote.tags),
        "language": vote.language,
        "topic": vote.topic,
        "voter_network": _unless_address(vote.network, salt),
    }
    for side, style in (("a", vote.style_a), ("b", vote.style_b)):
        row.update(zip(STYLE_COLUMNS[side], style or (None,) * 4, strict=True))
    if text:
        row["conversation_a"] = _messages(vote.conversation_a)
        row["conversation_b"] = _messages(vote.conversation_b)
    return row


def _unless_address(name: str, salt: bytes) -> str:
    return pseudonym(name, salt) if holds_address(name) else name


def _messages(conversation: Conversation | None) -> list[Fields] | None:
    if conversation is None:
        return None
    return [{"role": role, "content": whole_text(content)} for role, content in conversation]


_json = json.JSONEncoder(default=datetime.isoformat).encode


def _encode_csv(batches: Iterable[list[Fields]], columns: list[str]) -> Iterator[bytes]:
    yield f"{','.join(columns)}\r\n".encode()
    for batch in batches:
        buffer = io.StringIO()
        # Quoted throughout, so that a spreadsheet that splits at semicolons finds no new cell.
        writer = csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows([_cell(row[column]) for column in columns] for row in batch)
        yield buffer.getvalue().encode()


def _cell(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.isoformat()
    return _json(value) if isinstance(value, list) else escape_cell(value)
