"""The HTML that the socket sends. htmx puts each top-level element in place by its id."""

import asyncio
from html import escape
from uuid import UUID

from django.template.loader import render_to_string

from arena.battles.conversations import find_conversation
from arena.battles.pages.context import page_context
from arena.battles.transcripts import Phase, transcript_of
from arena.battles.voters import Visitor
from arena.core.web.markdown import render_markdown


def transcript_fragment(conversation_id: UUID, visitor: Visitor) -> tuple[str, int | None]:
    """The whole conversation, and the id of its turn if one is running."""
    transcript = transcript_of(find_conversation(conversation_id, visitor))
    running = transcript.turns[-1].id if transcript.phase == Phase.REPLYING else None
    return render_to_string("battles/_update.html", page_context(transcript)), running


def notice_fragment(text: str, *, tone: str) -> str:
    notice = f'<p class="notice {tone}">{escape(text)}</p>'
    return f'<div hx-swap-oob="innerHTML:#battle-notice">{notice}</div>'


class LiveReply:
    """Text goes out as it is. Each paragraph is rendered as Markdown once, when it is whole."""

    def __init__(self, side: str) -> None:
        self._side = side
        self._unrendered = ""

    async def fragment(self, gained: str) -> str:
        self._unrendered += gained
        if "\n" in gained and (end := _end_of_whole_blocks(self._unrendered)):
            blocks, self._unrendered = self._unrendered[:end], self._unrendered[end:]
            html = await asyncio.to_thread(render_markdown, blocks)
            return self._swap("beforeend", "rendered", html) + self._swap(
                "innerHTML", "arriving", escape(self._unrendered)
            )
        return self._swap("beforeend", "arriving", escape(gained)) if gained else ""

    def _swap(self, how: str, part: str, html: str) -> str:
        return f'<div hx-swap-oob="{how}:#{part}-{self._side}">{html}</div>'


def _end_of_whole_blocks(text: str) -> int:
    end = text.rfind("\n\n")
    is_inside_code = any(text.count(fence, 0, end) % 2 for fence in ("```", "~~~"))
    return 0 if end < 0 or is_inside_code else end + 2
