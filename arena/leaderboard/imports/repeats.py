"""Knowing again a file whose votes have no time or id, after it was sorted.

One such vote cannot be told from another that says the same. But two files that say the same things
equally often are one file, and so are two of which one holds the other beyond chance.
"""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from django.db.models import Q
from numpy.typing import NDArray
from scipy.special import bdtrc

from arena.core.database import write_transaction
from arena.leaderboard.imports.models import ImportedFile, VoteImport
from ratings.formats import Vote

# How seldom one of two unrelated files may seem to hold the other.
MOST_CHANCE = 1e-4

Digests = NDArray[np.int64]


class FileContents:
    """What one file says, in 8 bytes a vote."""

    def __init__(self, vote_import: VoteImport) -> None:
        self._import = vote_import
        self._earlier = ImportedFile.objects.filter(
            Q(vote_import__state=VoteImport.State.DONE) | Q(vote_import=vote_import)
        )
        self._endings = set(self._earlier.values_list("last_key", flat=True))
        self._endings_passed: set[str] = set()
        self._digests = array("q")
        self._last_key = ""
        self._num_votes = self._checksum = 0

    def add(self, votes: Iterable[Vote]) -> None:
        for vote in votes:
            self._num_votes += 1
            self._checksum += hash(
                (vote.model_a, vote.model_b, vote.outcome.value, vote.voter, vote.time)
            )
            if vote.row_digest is not None:
                self._digests.append(vote.row_digest)
                self._last_key = vote.key
                if vote.key in self._endings:
                    self._endings_passed.add(vote.key)

    def repeats(self) -> Iterator[tuple[VoteImport, Counter[int]]]:
        """Each import that read this file in any order, and the rows that they have in common."""
        if not self._digests:
            return
        own = np.asarray(self._digests)
        for file in self._earlier.select_related("vote_import").iterator(chunk_size=1):
            theirs = np.frombuffer(file.row_digests, "<i8")
            smaller, larger = sorted((theirs, own), key=len)
            if file.last_key in self._endings_passed or _holds(larger, smaller):
                yield file.vote_import, Counter(smaller.tolist())
        # Release 0.1.0 kept no digests, so its votes themselves are compared.
        for earlier in VoteImport.objects.filter(files=None, num_added=self._num_votes):
            if _checksum(earlier) == self._checksum:
                yield earlier, Counter(self._digests)

    def save(self) -> None:
        digests = np.asarray(self._digests, "<i8").tobytes()
        with write_transaction():
            self._import.files.create(row_digests=digests, last_key=self._last_key)


def _holds(larger: Digests, smaller: Digests) -> bool:
    if not len(smaller):
        return False
    kinds, needed = np.unique(smaller, return_counts=True)
    ordered = np.sort(larger)
    found = ordered.searchsorted(kinds, "right") - ordered.searchsorted(kinds, "left")
    if (found < needed).any():
        return False
    # Were they unrelated, each kind of row would fall to the two by their sizes.
    share = len(larger) / (len(larger) + len(smaller))
    chance = bdtrc(needed - 1, needed + found, share).prod()
    return len(larger) == len(smaller) or bool(chance < MOST_CHANCE)


def _checksum(vote_import: VoteImport) -> int:
    names = ("submission_a__submission_id", "submission_b__submission_id", "outcome")
    rows: Any = vote_import.votes().values_list(*names, "voter__name", "created_at")
    return sum(hash((a, b, won, voter or "", at)) for a, b, won, voter, at in rows.iterator())
