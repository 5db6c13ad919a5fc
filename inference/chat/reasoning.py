"""Splits a `<think>` block from the answer that follows it, however the stream was chunked."""

import re
from enum import Enum, auto
from typing import Self

from inference.chat.events import Reasoning, Retraction, Text
from inference.chat.request import ChatRequest

Piece = Text | Reasoning | Retraction

_FENCE = re.compile(r"^ {0,3}(?:```|~~~)", re.MULTILINE)


class _State(Enum):
    OPENING = auto()
    THINKING = auto()
    # A chat template may have opened the block, and then only the closing tag shows it.
    PRESUMED_THINKING = auto()
    PRESUMED_ANSWERING = auto()
    ANSWERING = auto()


class ReasoningSplitter:
    """Only a block that opens the reply is reasoning. A tag anywhere else is text.

    Where the chat itself mentions the tags, one counts only at a line's edge, as models write it.
    """

    def __init__(
        self,
        *,
        starts_in_reasoning: bool = False,
        is_mentioned: bool = False,
        may_retract: bool = True,
        tag: str = "think",
    ) -> None:
        self._open = f"<{tag}>\n" if is_mentioned else f"<{tag}>"
        self._close = f"\n</{tag}>" if is_mentioned else f"</{tag}>"
        self._closing_line = f"\n</{tag}>\n"
        if starts_in_reasoning:
            self._without_tag = _State.PRESUMED_THINKING
        elif may_retract and not is_mentioned:
            self._without_tag = _State.PRESUMED_ANSWERING
        else:
            self._without_tag = _State.ANSWERING
        self._state = _State.OPENING
        self._held = ""
        self._presumed: list[str] = []

    @classmethod
    def answering(
        cls, request: ChatRequest, *, starts_in_reasoning: bool = False, tag: str = "think"
    ) -> Self:
        asked = (message.text for message in request.history if message.role != "assistant")
        is_mentioned = any(f"<{tag}>" in text or f"</{tag}>" in text for text in asked)
        return cls(starts_in_reasoning=starts_in_reasoning, is_mentioned=is_mentioned, tag=tag)

    @property
    def is_thinking(self) -> bool:
        return self._state is _State.THINKING

    def feed(self, text: str, *, reasoning: str = "") -> list[Piece]:
        """`reasoning` is what the server itself has split off."""
        is_plain = not (reasoning or self._held or "\n" in text)
        if is_plain and text and self._state is _State.PRESUMED_ANSWERING:
            # Most tokens: the closing tag's line cannot begin in this one.
            self._presumed.append(text)
            return [Text(text)]
        pieces: list[Piece] = []
        if reasoning:
            pieces.append(Reasoning(reasoning))
            self._without_tag = _State.ANSWERING
        self._held += text
        if self._state is _State.OPENING:
            self._read_opening()
        if self._state is _State.PRESUMED_ANSWERING:
            pieces += self._read_presumed_answer()
        if self._state in (_State.THINKING, _State.PRESUMED_THINKING):
            pieces += self._read_thought()
        if self._state is _State.ANSWERING and self._held:
            pieces.append(Text(self._take(len(self._held))))
        return pieces

    def flush(self, *, is_cut: bool = False) -> list[Piece]:
        """At the stream's end. A block that was never closed is reasoning with no answer."""
        rest = self._take(len(self._held))
        if self._state is _State.PRESUMED_THINKING:
            rest = "".join(self._presumed) + rest
        is_thought = self._state is _State.THINKING or (
            self._state is _State.PRESUMED_THINKING and is_cut
        )
        return [Reasoning(rest) if is_thought else Text(rest)] if rest else []

    def _read_opening(self) -> None:
        self._held = self._held.lstrip()
        if self._held.startswith(self._open):
            self._take(len(self._open))
            self._state = _State.THINKING
        elif not self._open.startswith(self._held):
            self._state = self._without_tag

    def _read_thought(self) -> list[Piece]:
        thought, is_closed = self._take_until(self._close)
        if self._state is _State.PRESUMED_THINKING:
            # A model that may skip its reasoning has then written its answer.
            self._presumed.append(thought)
            thought = "".join(self._presumed) if is_closed else ""
        if is_closed:
            self._state = _State.ANSWERING
        return [Reasoning(thought)] if thought else []

    def _read_presumed_answer(self) -> list[Piece]:
        text, is_closed = self._take_until(self._closing_line)
        self._presumed.append(text)
        if not is_closed:
            return [Text(text)] if text else []
        self._state = _State.ANSWERING
        before = "".join(self._presumed)
        if self._open in before or len(_FENCE.findall(before)) % 2:
            return [Text(text + self._closing_line)]
        return [Retraction(), Reasoning(before)]

    def _take_until(self, tag: str) -> tuple[str, bool]:
        """Keeps back an end that may be the tag's beginning."""
        before, found, after = self._held.partition(tag)
        if found:
            self._held = after
            return before, True
        start = before.find(tag[0], max(len(before) - len(tag) + 1, 0))
        while start >= 0 and not tag.startswith(before[start:]):
            start = before.find(tag[0], start + 1)
        return self._take(start if start >= 0 else len(before)), False

    def _take(self, length: int) -> str:
        taken, self._held = self._held[:length], self._held[length:]
        return taken
