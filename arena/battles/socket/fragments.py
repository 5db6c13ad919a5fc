"""The HTML that the socket sends. htmx puts each top-level element in place by its id."""

import asyncio
import re
from dataclasses import dataclass
from html import escape
from uuid import UUID

from django.conf import settings
from django.template.loader import render_to_string
from django.urls import reverse

from arena.battles.pages.context import page_context
from arena.battles.transcripts import Phase, ShownTurn, Transcript
from arena.core.web.markdown import render_markdown
from arena.core.web.markdown.maths import awaited_closer

_FENCE = re.compile(r"\s*+(`{3,}+|~{3,}+)([^`]*+)$")


@dataclass(frozen=True)
class TranscriptFragment:
    html: str
    running_turn_id: int | None
    # A page that has this HTML need not be sent these again, while they stay as they are.
    settled_turns: tuple[ShownTurn, ...]


def transcript_fragment(
    transcript: Transcript, on_page: tuple[ShownTurn, ...] = ()
) -> TranscriptFragment:
    """The conversation, with a placeholder for each turn that the page already has."""
    # The latest turn is drawn differently, and so is every turn after the reveal.
    settled = () if transcript.phase == Phase.REVEALED else transcript.turns[:-1]
    unchanged = {turn.id for turn, sent in zip(settled, on_page, strict=False) if turn == sent}
    context = page_context(transcript) | {"unchanged_turn_ids": unchanged}
    running = transcript.turns[-1].id if transcript.phase == Phase.REPLYING else None
    return TranscriptFragment(render_to_string("battles/_update.html", context), running, settled)


def notice_fragment(text: str, *, tone: str) -> str:
    return _notice(escape(text), tone)


def sign_in_fragment(refusal: str, conversation_id: UUID) -> str:
    page = reverse("battles:conversation", args=[conversation_id])
    link = f'<a href="{reverse(settings.LOGIN_URL, query={"next": page})}">sign in again</a>'
    return _notice(f"{escape(refusal)} If your sign-in has lapsed, {link}.", "danger")


def _notice(html: str, tone: str) -> str:
    return f'<div hx-swap-oob="innerHTML:#battle-notice"><p class="notice {tone}">{html}</p></div>'


class LiveReply:
    """Text goes out as it is. Each paragraph is rendered as Markdown once, when it is whole."""

    def __init__(self, side: str) -> None:
        self._side = side
        self._unrendered = ""
        self._read = 0
        self._fence = self._maths_closer = ""

    async def fragment(self, gained: str) -> str:
        self._unrendered += gained
        if "\n" in gained and (end := self._end_of_whole_blocks()):
            blocks, self._unrendered = self._unrendered[:end], self._unrendered[end:]
            self._read -= end
            html = await asyncio.to_thread(render_markdown, blocks)
            return self._swap("beforeend", "rendered", html) + self._swap(
                "innerHTML", "arriving", escape(self._unrendered)
            )
        return self._swap("beforeend", "arriving", escape(gained)) if gained else ""

    def _swap(self, how: str, part: str, html: str) -> str:
        return f'<div hx-swap-oob="{how}:#{part}-{self._side}">{html}</div>'

    def _end_of_whole_blocks(self) -> int:
        """Reads each line once, and finds the last blank one outside code and maths."""
        end = 0
        for line in self._unrendered[self._read :].split("\n")[:-1]:
            self._read += len(line) + 1
            fence = _FENCE.match(line)
            if self._fence:
                if fence and fence[1].startswith(self._fence) and not fence[2].strip():
                    self._fence = ""
            elif fence:
                self._fence = fence[1]
            elif self._maths_closer or line.strip() in ("$$", "\\["):
                self._maths_closer = awaited_closer(line, self._maths_closer)
            elif not line.strip():
                end = self._read
        return end
