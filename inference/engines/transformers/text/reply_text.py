"""Turns a reply's tokens into pieces of text that never need taking back."""

from collections.abc import Callable, Sequence

UNFINISHED_CHARACTER = "\ufffd"
CONTEXT_TOKENS = 4


class ReplyText:
    """Holds back the bytes of an unfinished character, and text that may become a stop word."""

    def __init__(
        self, decode: Callable[[list[int]], str], stop: Sequence[str], context: Sequence[int] = ()
    ) -> None:
        """`context` is the text being continued: it decides if the first word has a space."""
        self._decode = decode
        self._stop = [word for word in stop if word]
        self._window = list(context[-CONTEXT_TOKENS:])
        if decode(self._window).endswith(UNFINISHED_CHARACTER):
            self._window = []
        self._read = len(self._window)
        self._held = ""
        self.stopped = False

    def add(self, token: int) -> str:
        self._window.append(token)
        fresh = self._unread()
        if fresh.endswith(UNFINISHED_CHARACTER):
            # The same token may hold a whole stop word before the unfinished character.
            whole = self._held + fresh.rstrip(UNFINISHED_CHARACTER)
            return self._release(whole) if any(word in whole for word in self._stop) else ""
        if fresh:
            self._window = self._window[self._read :]
            self._read = len(self._window)
        return self._release(self._held + fresh)

    def finish(self) -> str:
        """What was held back, less a character that the token limit cut in two."""
        return "" if self.stopped else self._held + self._unread().rstrip(UNFINISHED_CHARACTER)

    def _unread(self) -> str:
        return self._decode(self._window)[len(self._decode(self._window[: self._read])) :]

    def _release(self, text: str) -> str:
        if found := [text.index(word) for word in self._stop if word in text]:
            self.stopped = True
            return text[: min(found)]
        starts = range(len(text))
        cut = next(
            (i for i in starts if any(w.startswith(text[i:]) for w in self._stop)), len(text)
        )
        self._held = text[cut:]
        return text[:cut]
