"""Which pairs a study holds. There may be half a million, so they are never rows of a table."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
from numpy.typing import NDArray

from arena.studies.models import Study
from ratings.arrays import Flags

MISSING, FAILED = -1, 0
Matchup = tuple[int, int]


@dataclass(frozen=True)
class Grid:
    """`cells` is (models, prompts). On one prompt, equal answers share a number above 0."""

    cells: NDArray[np.int8]

    @classmethod
    def of(cls, study: Study) -> Self:
        return cls(np.frombuffer(study.grid, np.int8).reshape(-1, study.prompt_set.size))

    @classmethod
    def from_answers(
        cls, answers: Iterable[tuple[int, int, str | None]], *, models: int, prompts: int
    ) -> Self:
        """From each answer's model, row and digest, which is None if it failed."""
        cells = np.full((models, prompts), MISSING, np.int8)
        kinds: list[dict[str, int]] = [{} for _ in range(prompts)]
        for place, row, digest in answers:
            seen = kinds[row]
            cells[place, row] = FAILED if digest is None else seen.setdefault(digest, len(seen) + 1)
        return cls(cells)

    def matchups(self) -> list[Matchup]:
        return list(combinations(range(len(self.cells)), 2))

    def to_ask(self, a: int, b: int) -> Flags:
        """The prompts on which the two gave different answers."""
        first, second = self.cells[a], self.cells[b]
        return (first > FAILED) & (second > FAILED) & (first != second)

    def settled(self, a: int, b: int) -> Flags:
        """The prompts that need no vote: the answers are the same, or one or both failed."""
        return (self.cells[a] != MISSING) & (self.cells[b] != MISSING) & ~self.to_ask(a, b)

    def outcome(self, a: int, b: int, row: int) -> str:
        """Of a settled pair. A failure loses to an answer."""
        answered = int(self.cells[a, row] > FAILED), int(self.cells[b, row] > FAILED)
        return {(1, 1): "tie", (1, 0): "a", (0, 1): "b", (0, 0): "both_bad"}[answered]

    def only(self, rows: Flags) -> Self:
        return type(self)(np.where(rows, self.cells, MISSING).astype(np.int8))

    def count_prompts(self, place: int) -> int:
        return int((self.cells[place : place + 1] != MISSING).sum())

    def count_to_ask(self) -> int:
        return sum(int(self.to_ask(*matchup).sum()) for matchup in self.matchups())

    def count_identical(self) -> int:
        return sum(
            int((self.settled(a, b) & (self.cells[a] > FAILED) & (self.cells[b] > FAILED)).sum())
            for a, b in self.matchups()
        )


def matchup_of(a: int, b: int) -> Matchup:
    return (a, b) if a < b else (b, a)
