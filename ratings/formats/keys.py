"""Keys by which an arena knows the votes that it already holds.

A vote with a time of day or a long id is known by its content wherever it appears. Other rows
cannot be: "heron beat wren" in October's file and in November's are two votes. Those are known by
their content and by the rows before them, so a file that grew keeps its keys and another file
shares none.
"""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import time
from itertools import chain, islice

from ratings.formats.details import PSEUDONYM_PREFIX
from ratings.formats.vote import Vote

# Two unrelated files may well share their first row, but hardly their first eight.
_OPENING_ROWS = 8
_UNIQUE_ID_CHARACTERS = 16


def describe(vote: Vote, source_id: str, identity: str) -> tuple[bytes, bool]:
    """A digest of what the vote says, and whether that tells it from votes in other files."""
    if identity:
        return _digest(identity.encode()), True
    long_id = source_id if len(source_id) >= _UNIQUE_ID_CHARACTERS else ""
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
    distinctive = bool(long_id) or (vote.time is not None and vote.time.time() != time.min)
    if not distinctive:
        # Two files in which one model always wins may differ only in these.
        lengths = [style and style.tokens for style in (vote.style_a, vote.style_b)]
        content += [vote.category, f"{vote.score_a:.6f}", *lengths]
    return _digest(ascii(content).encode()), distinctive


def with_keys(described: Iterable[tuple[Vote, bytes, bool]]) -> Iterator[Vote]:
    rest = iter(described)
    opening = list(islice(rest, _OPENING_ROWS))
    history = _digest(b"".join(digest for _, digest, _ in opening))
    with closing(_Occurrences()) as occurrences:
        for vote, digest, distinctive in chain(opening, rest):
            if vote.key:
                yield vote
            elif distinctive:
                yield vote._replace(key=f"{digest.hex()}-{occurrences.add(digest)}")
            else:
                history = _digest(history + digest)
                yield vote._replace(key=history.hex())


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
