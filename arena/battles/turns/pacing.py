"""Shows two replies at one pace, so that speed gives neither away.

Both advance by the same number of words, and so no faster than the slower one arrives. Once the
shorter has ended, the longer keeps the pace that the two had.
"""

import math
import re
import sys
from dataclasses import dataclass, field

TOP_WORDS_PER_SECOND = 100.0
LONGEST_CATCH_UP_SECONDS = 20.0
_BURST_SECONDS = 0.1
# Within this many words of each other, neither side is the faster.
_LEVEL_WORDS = 2
_UNSPACED = "\u0e00-\u0eff\u3000-\u9fff\uff00-\uffef"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]{{1,24}}")


@dataclass
class Lane:
    """One reply: what has arrived, and how much of that has been shown."""

    text: str = ""
    is_complete: bool = False
    shown_length: int = 0
    word_ends: list[int] = field(default_factory=list)

    def add(self, piece: str) -> None:
        ends, start = self.word_ends, len(self.text)
        self.text += piece
        if not piece[:1].isspace():  # It may continue the last word.
            del ends[-1:]
            start = ends[-1] if ends else 0
        for word in _WORD.finditer(self.text, start):
            ends.append(word.end())

    def retract(self) -> None:
        """Forgets what is not yet shown. What follows begins a paragraph."""
        shown, self.text, self.word_ends = self.shown, "", []
        self.add(shown and f"{shown}\n\n")

    @property
    def shown(self) -> str:
        return self.text[: self.shown_length]

    def show(self, words: int) -> str:
        start = self.shown_length
        if self.is_complete and words >= len(self.word_ends):
            self.shown_length = len(self.text)
        elif words:
            self.shown_length = max(start, self.word_ends[words - 1])
        return self.text[start : self.shown_length]


class Pacer:
    def __init__(self) -> None:
        self.a, self.b = Lane(), Lane()
        self._position = 0
        self._credit = math.inf
        self._credited_at = 0.0
        self._started_at = 0.0
        self._advanced_at = 0.0
        self._shared_rate: float | None = None
        self._catch_up_rate = 0.0

    @property
    def has_backlog(self) -> bool:
        return self._ready_words() > self._position

    @property
    def is_complete(self) -> bool:
        return self.a.is_complete and self.b.is_complete

    @property
    def is_finished(self) -> bool:
        return self.is_complete and all(
            lane.shown_length == len(lane.text) for lane in (self.a, self.b)
        )

    def advance(self, now: float) -> tuple[str, str]:
        """The text that each side gains at this moment, in seconds on any steady clock."""
        backlog = self._ready_words() - self._position
        has_an_end = self.a.is_complete or self.b.is_complete
        self._catch_up_rate = max(self._catch_up_rate, backlog / LONGEST_CATCH_UP_SECONDS)
        if has_an_end and self._shared_rate is None and self._shorter_length() <= self._position:
            self._shared_rate = self._rate_so_far()
        rate = max(self._shared_rate or TOP_WORDS_PER_SECOND, self._catch_up_rate)
        earned = rate * (now - self._credited_at)
        self._credit = min(self._credit + earned, max(2.0, rate * _BURST_SECONDS))
        self._credited_at = now
        step = min(backlog, int(self._credit))
        if has_an_end and self._shared_rate is None:
            # Pause at the shorter one's end, where the pace for the rest is set.
            step = min(step, self._shorter_length() - self._position)
        if step > 0:
            self._started_at = self._started_at if self._position else now
            self._advanced_at = now
            self._credit -= step
            self._position += step
        return self.a.show(self._position), self.b.show(self._position)

    def _ready_words(self) -> int:
        a, b = len(self.a.word_ends), len(self.b.word_ends)
        # A last word may be half of one, and half words would mark the side that lags.
        if self.a.is_complete:
            return max(a, b) if self.b.is_complete else b - 1
        if self.b.is_complete:
            return a - 1
        return min(a, b) - (abs(a - b) > _LEVEL_WORDS)

    def _rate_so_far(self) -> float:
        seconds = self._advanced_at - self._started_at
        measured = (self._position - 1) / seconds if seconds else math.inf
        return min(measured, TOP_WORDS_PER_SECOND)

    def _shorter_length(self) -> int:
        a, b = self.a, self.b
        return min(
            len(a.word_ends) if a.is_complete else sys.maxsize,
            len(b.word_ends) if b.is_complete else sys.maxsize,
        )
