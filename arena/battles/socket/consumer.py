import asyncio
import logging
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar
from uuid import UUID

from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings
from django.db import Error as DatabaseError
from django.urls import path

from arena.battles.conversations import end_conversation, find_conversation, open_conversation
from arena.battles.models import Conversation, Outcome, Side
from arena.battles.socket.connection_limits import admit_socket, release_socket
from arena.battles.socket.fragments import (
    LiveReply,
    TranscriptFragment,
    notice_fragment,
    sign_in_fragment,
    transcript_fragment,
)
from arena.battles.socket.frames import Frame
from arena.battles.transcripts import ShownTurn, Transcript, opening_transcript, transcript_of
from arena.battles.turns.leases import is_running
from arena.battles.turns.running import StreamedTurn, streamed_turn
from arena.battles.turns.starting import checked_message, start_first_turn, start_turn, stop_turn
from arena.battles.voters import Visitor
from arena.battles.voting.feedback import comment_on_vote, report_reply
from arena.battles.voting.votes import cast_vote
from arena.core.database import in_database_thread
from arena.core.errors import Conflict, InvalidInput, NotFound, RateLimited, Refusal
from arena.core.rate_limits import enforce_rate_limit

logger = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

ACTIONS = ("resume", "send", "stop", "vote", "reveal", "comment", "report")
POLL_SECONDS = 0.5
# The page connects again after either of these.
INTERNAL_ERROR, TRY_AGAIN_LATER = 1011, 1013


def _fragment(
    conversation_id: UUID,
    visitor: Visitor,
    known: Transcript | None,
    on_page: tuple[ShownTurn, ...],
) -> TranscriptFragment:
    transcript = known or transcript_of(find_conversation(conversation_id, visitor))
    return transcript_fragment(transcript, on_page)


class BattleConsumer(AsyncWebsocketConsumer):
    visitor: Visitor
    _is_admitted = False
    _conversation_id: UUID | None = None
    _turn_id: int | None = None
    _turns_on_page: tuple[ShownTurn, ...] = ()
    _presenter: asyncio.Task[None] | None = None

    async def __call__(self, *args: Any, **kwargs: Any) -> None:
        try:
            await super().__call__(*args, **kwargs)
        finally:
            if self._presenter:
                self._presenter.cancel()
            if self._is_admitted:
                release_socket(self.visitor)

    async def connect(self) -> None:
        user, (address, _) = self.scope["user"], self.scope.get("client") or ("", 0)
        self.visitor = Visitor.of(self.scope["cookies"], user, address)
        if not self.visitor.browser or (settings.RINGSIDE_REQUIRE_SIGN_IN and user.is_anonymous):
            return await self.close()
        self._is_admitted = admit_socket(self.visitor)
        await self.accept()
        try:
            await in_database_thread(self._count_action)
        except RateLimited as refusal:
            return await self._turn_away(str(refusal))
        if not self._is_admitted:
            await self._turn_away("Too many battles are open. Close another tab to go on here.")
        return None

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        if not self._is_admitted:
            return
        try:
            await in_database_thread(self._count_action)
            frame = Frame(text_data)
            await getattr(self, f"on_{frame.choice('action', ACTIONS)}")(frame)
        except InvalidInput as refusal:
            faults = (fault for faults in refusal.faults.values() for fault in faults)
            await self._notify(" ".join(faults), tone="danger")
        except Refusal as refusal:
            await self._notify(str(refusal), tone="danger")
            if isinstance(refusal, Conflict | NotFound) and self._conversation_id:
                self._present()  # Another tab may have moved on.
        except DatabaseError:
            logger.exception("A battle could not reach the database")
            await self._notify("The arena could not save that. Try again.", tone="danger")

    async def on_resume(self, frame: Frame) -> None:
        wanted = frame.uuid("conversation")
        try:
            await in_database_thread(find_conversation, wanted, self.visitor)
        except NotFound as refusal:
            if self.visitor.user:
                raise
            await self.send(sign_in_fragment(str(refusal), wanted))
        else:
            self._conversation_id, self._turns_on_page = wanted, ()
            self._present()

    async def on_send(self, frame: Frame) -> None:
        text = checked_message(frame.text("text"))
        if self._conversation_id:
            StreamedTurn(await self._call(start_turn, text))
            return self._present()
        conversation = await in_database_thread(
            open_conversation,
            self.visitor,
            mode=frame.choice("mode", Conversation.Mode.values, Conversation.Mode.COMPARE),
            character_slug=frame.text("character"),
        )
        self._conversation_id = conversation.pk
        started = await in_database_thread(start_first_turn, conversation, self.visitor, text)
        StreamedTurn(started)
        return self._present(opening_transcript(conversation, started.turn))

    async def on_stop(self, frame: Frame) -> None:
        if self._turn_id and (turn := streamed_turn(self._turn_id)):
            turn.stop()
        else:
            await self._call(stop_turn)
            self._present()

    async def on_vote(self, frame: Frame) -> None:
        outcome = frame.choice("winner", Outcome.values)
        await self._call(cast_vote, outcome, turn_id=frame.number("turn"))
        self._present()

    async def on_reveal(self, frame: Frame) -> None:
        await self._call(end_conversation)
        self._present()

    async def on_comment(self, frame: Frame) -> None:
        if await self._call(comment_on_vote, frame.text("text"), turn_id=frame.number("turn")):
            await self._notify("Thank you. Your comment is saved with your vote.", tone="good")
        else:
            await self._notify("Your vote now has no comment.", tone="good")
        self._present()

    async def on_report(self, frame: Frame) -> None:
        await self._call(
            report_reply,
            turn_id=frame.number("turn") or 0,
            side=frame.choice("side", Side.values),
            reason=frame.text("reason"),
        )
        await self._notify("Thank you. An operator will look at that reply.", tone="good")
        self._present()

    async def _call(
        self, service: Callable[Concatenate[UUID, Visitor, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        if self._conversation_id is None:
            raise Conflict("Send a message first.")
        return await in_database_thread(
            service, self._conversation_id, self.visitor, *args, **kwargs
        )

    def _present(self, known: Transcript | None = None) -> None:
        if self._presenter:
            self._presenter.cancel()
        self._presenter = asyncio.create_task(self._show_until_idle(known))

    async def _show_until_idle(self, known: Transcript | None) -> None:
        try:
            while True:
                fragment = await self._call(_fragment, known, self._turns_on_page)
                self._turn_id, known = fragment.running_turn_id, None
                await self.send(fragment.html)
                self._turns_on_page = fragment.settled_turns
                if self._turn_id is None:
                    return
                await self._follow(self._turn_id)
        except (OSError, RuntimeError):
            return  # The browser has gone. The turn runs on without it.
        except (Refusal, DatabaseError):
            logger.exception("A battle could not be shown")
            await self.close(INTERNAL_ERROR)

    async def _follow(self, turn_id: int) -> None:
        if turn := streamed_turn(turn_id):
            a, b = LiveReply(Side.A), LiveReply(Side.B)
            async for gained_a, gained_b in turn.follow():
                await self.send(await a.fragment(gained_a) + await b.fragment(gained_b))
            return
        # Another process runs it, so its replies show when they are whole.
        while await in_database_thread(is_running, turn_id):  # noqa: ASYNC110
            await asyncio.sleep(POLL_SECONDS)

    def _count_action(self) -> None:
        enforce_rate_limit("requests", self.visitor.address, settings.RINGSIDE_ACTION_RATE)

    async def _notify(self, text: str, *, tone: str) -> None:
        await self.send(notice_fragment(text, tone=tone))

    async def _turn_away(self, text: str) -> None:
        await self._notify(text, tone="warning")
        await self.close(TRY_AGAIN_LATER)


websocket_urlpatterns: list[Any] = [path("ws/battle/", BattleConsumer.as_asgi())]
