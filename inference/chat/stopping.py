"""Enforces stopping words on a stream, since servers may ignore them or take only a few."""

from collections.abc import Sequence


class StopFilter:
    """Passes text on up to the first stopping word to be completed, however it was chunked."""

    def __init__(self, words: Sequence[str]) -> None:
        self.stopped = False
        self._words = words
        self._beginnings = {word[:size] for word in words for size in range(1, len(word))}
        self._longest = max(map(len, self._beginnings), default=0)
        self._held = ""

    def feed(self, piece: str) -> str:
        if self.stopped:
            return ""
        if not self._words:
            return piece
        text = self._held + piece
        found = [(at + len(word), at) for word in self._words if (at := text.find(word)) >= 0]
        if found:
            self.stopped, self._held = True, ""
            return text[: min(found)[1]]
        starts = range(max(len(text) - self._longest, 0), len(text))
        cut = next((start for start in starts if text[start:] in self._beginnings), len(text))
        self._held = text[cut:]
        return text[:cut]

    def flush(self) -> str:
        held, self._held = self._held, ""
        return held
