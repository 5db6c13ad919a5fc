"""Keys by which an arena knows the votes that it already holds.

A vote with a time of day or a long id of its own is known by its content wherever it appears.
Other rows cannot be: "heron beat wren" in October's file and in November's are two votes, even on
one question. Those are known by their content and by the rows before them, so a file that grew
keeps its keys and another file shares none. Sorting changes such keys, so these votes also get a
`row_digest`, by which an arena knows the file as a whole.
"""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import time
from enum import Enum, auto
from itertools import chain, islice

from ratings.formats.errors import FormatError
from ratings.formats.layouts import details
from ratings.formats.layouts.arenas import Battle
from ratings.formats.layouts.details import PSEUDONYM_PREFIX, source_id
from ratings.formats.values import label
from ratings.formats.vote import Vote

# Two unrelated files may well share their first row, but hardly their first eight.
_OPENING_ROWS = 8
_UNIQUE_ID_CHARACTERS = 16


class Mark(Enum):
    """What a row has that tells it from votes in other files."""

    UNIQUE = auto()
    QUESTION = auto()  # Only a question's id, which other people's votes share.
    NOTHING = auto()


Described = tuple[Vote, bytes, Mark]


def describe(vote: Vote, battle: Battle) -> Described:
    """The vote, a digest of what it says, and how far that identifies it."""
    if battle.identity:
        return vote, _digest(battle.identity.encode()), Mark.UNIQUE
    any_id, is_of_question = source_id(battle.fields)
    long_id = any_id if len(any_id) >= _UNIQUE_ID_CHARACTERS else ""
    seconds = vote.time and int(vote.time.timestamp())  # Containers round finer units differently.
    # A pseudonym depends on who reads the file.
    voter = "" if vote.voter.startswith(PSEUDONYM_PREFIX) else vote.voter
    content: list[object] = [
        vote.model_a,
        vote.model_b,
        vote.outcome.value,
        voter,
        seconds,
        long_id,
    ]
    if vote.time is not None and vote.time.time() != time.min:
        mark = Mark.UNIQUE
    elif long_id:
        mark = Mark.QUESTION if is_of_question and not voter else Mark.UNIQUE
    else:
        mark = Mark.NOTHING
        # Two files in which one model always wins may differ only in these.
        lengths = [style and style.tokens for style in (vote.style_a, vote.style_b)]
        content += [vote.category, f"{vote.score_a:.6f}", *lengths]
    digest = _digest(ascii(content).encode())
    if mark is not Mark.UNIQUE and not vote.key:
        row = _digest(digest + ascii((any_id, vote.prompt)).encode())
        vote = vote._replace(row_digest=int.from_bytes(row[:8], signed=True))
    return vote, digest, mark


def unique_mark(battle: Battle) -> bytes:
    """What this vote is known by in any file. Empty if two such rows may be two votes."""
    fields = battle.fields
    if key := label(fields.get("vote_key"), "vote_key"):
        return key.encode()
    try:
        cast_at = details.time(fields)
    except FormatError:  # Ratings need no time, so they refuse no file for one.
        cast_at = None
    vote = Vote(*battle[:3], details.voter(fields, salt=b""), cast_at)
    _, digest, mark = describe(vote, battle)
    return digest + vote.voter.encode() if mark is Mark.UNIQUE else b""


def with_keys(described: Iterable[Described]) -> Iterator[Vote]:
    rest = iter(described)
    opening = list(islice(rest, _OPENING_ROWS))
    start = _digest(b"".join(digest for _, digest, _ in opening))
    # One chain for both would change keys that arenas have stored.
    histories = {Mark.QUESTION: start, Mark.NOTHING: start}
    with closing(_Occurrences()) as occurrences:
        for vote, digest, mark in chain(opening, rest):
            if vote.key:
                yield vote
                continue
            by_content = "" if mark is Mark.NOTHING else f"{digest.hex()}-{occurrences.add(digest)}"
            if mark is Mark.UNIQUE:
                yield vote._replace(key=by_content)
            else:
                histories[mark] = _digest(histories[mark] + digest)
                yield vote._replace(key=histories[mark].hex(), former_key=by_content)


def _digest(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=16).digest()


class _Occurrences:
    """Counts digests in a temporary database, which spills to disk as it grows."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(
            "PRAGMA cache_size = -65536; PRAGMA journal_mode = OFF;"
            "CREATE TABLE seen (digest BLOB PRIMARY KEY, times INTEGER) WITHOUT ROWID"
        )

    def add(self, digest: bytes) -> int:
        run = self._database.execute
        if run("INSERT OR IGNORE INTO seen VALUES (?, 1)", (digest,)).rowcount:
            return 1
        run("UPDATE seen SET times = times + 1 WHERE digest = ?", (digest,))
        return run("SELECT times FROM seen WHERE digest = ?", (digest,)).fetchone()[0]

    def close(self) -> None:
        self._database.close()
