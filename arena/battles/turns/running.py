"""A turn while its replies arrive. It belongs to no socket, so it survives a reload."""

import asyncio
import contextvars
import logging
from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import replace

from asgiref.sync import sync_to_async
from django.conf import settings

from arena.battles.models import Turn
from arena.battles.turns.leases import renew_turns
from arena.battles.turns.pacing import Lane, Pacer
from arena.battles.turns.results import TurnResult, finish_turn
from arena.battles.turns.starting import StartedTurn, TurnSide
from arena.core.database import in_database_thread
from arena.core.leases import renewing
from inference.chat.client import stream_reply
from inference.chat.events import Completion, Finish, Text
from inference.errors import ModelError, ModelFailed, ModelTimedOut

logger = logging.getLogger(__name__)

MAX_REPLY_LENGTH = 100_000
TICK_SECONDS = 0.025

_streaming: dict[int, "StreamedTurn"] = {}


class RunningTurn:
    """Asks both models at once. The first failure cancels the other."""

    def __init__(self, started: StartedTurn) -> None:
        self.started = started
        self.result = TurnResult(Turn.State.STOPPED)
        self._pacer = Pacer()
        self._a, self._b = Completion(), Completion()
        self._over = asyncio.Event()

    async def generate(self) -> None:
        loop = asyncio.get_running_loop()
        sides = (self.started.a, self._pacer.a, self._a), (self.started.b, self._pacer.b, self._b)
        readers = [asyncio.create_task(self._read(*side)) for side in sides]
        with renewing(
            renew_turns, self.started.turn.pk, on_loss=lambda: loop.call_soon_threadsafe(self.stop)
        ):
            try:
                await self._over.wait()
            finally:
                for reader in readers:
                    reader.cancel()

    def stop(self) -> None:
        self._end(TurnResult(Turn.State.STOPPED))

    async def _read(self, side: TurnSide, lane: Lane, reply: Completion) -> None:
        try:
            await self._fill(side, lane, reply)
        except Exception as error:  # Whatever went wrong, the voter must not be left waiting.
            self._fail(side, error)
        else:
            lane.is_complete = True
            self._progress()

    async def _fill(self, side: TurnSide, lane: Lane, reply: Completion) -> None:
        if side.recipe is None:
            raise ModelFailed("Its server is not running.")
        timeout = settings.RINGSIDE_REPLY_TIMEOUT
        events = stream_reply(side.recipe, side.request, timeout_seconds=timeout)
        async with aclosing(events):
            async for event in events:
                reply.add(event)
                if isinstance(event, Text):
                    lane.add(event.text[: MAX_REPLY_LENGTH - len(lane.text)])
                    if len(reply.text) > MAX_REPLY_LENGTH:
                        reply.text = lane.text
                        reply.add(Finish("length"))
                        return
                    self._progress()

    def _progress(self) -> None:
        if self._pacer.is_complete:
            self._end(TurnResult(Turn.State.COMPLETE, a=self._a, b=self._b))

    def _fail(self, side: TurnSide, error: Exception) -> None:
        logger.warning(
            "%s did not reply: %s",
            side.submission,
            error,
            exc_info=None if isinstance(error, ModelError) else error,
            extra={"submission_id": side.submission.submission_id},
        )
        state = Turn.State.TIMED_OUT if isinstance(error, ModelTimedOut) else Turn.State.FAILED
        self._end(TurnResult(state, culprit=side.submission, error=error))

    def _end(self, result: TurnResult) -> None:
        if not self._over.is_set():
            self.result = result
            self._over.set()


class StreamedTurn(RunningTurn):
    """Runs in the background from the moment it is made, and shows its replies at one pace."""

    def __init__(self, started: StartedTurn) -> None:
        super().__init__(started)
        self._loop = asyncio.get_running_loop()
        self._tick: asyncio.TimerHandle | None = None
        self._changed = asyncio.Event()
        self._is_stored = False
        _streaming[started.turn.pk] = self
        # An empty context, as the request that started it may end first.
        self._task = asyncio.create_task(self._run(), context=contextvars.Context())

    async def follow(self) -> AsyncIterator[tuple[str, str]]:
        """What each side gains, from the start. It ends once `result` is in the database."""
        a, b = self._pacer.a, self._pacer.b
        sent_a = sent_b = 0
        while True:
            if (sent_a, sent_b) != (a.shown_length, b.shown_length):
                gained = a.text[sent_a : a.shown_length], b.text[sent_b : b.shown_length]
                sent_a, sent_b = a.shown_length, b.shown_length
                yield gained
            elif self._is_stored:
                return
            else:
                await self._changed.wait()

    async def _run(self) -> None:
        try:
            await self.generate()
            self.result = await in_database_thread(finish_turn, self.started, self.result)
        except Exception:
            logger.exception("Could not store a turn")
            self.result = TurnResult(Turn.State.FAILED)
        finally:
            del _streaming[self.started.turn.pk]
            self._is_stored = True
            self._announce()

    def _progress(self) -> None:
        # Most often one side has gained a word that the other has yet to match.
        if self._tick is None and (self._pacer.has_backlog or self._pacer.is_complete):
            self._advance()

    def _advance(self) -> None:
        self._tick = None
        if self._over.is_set():
            return
        if any(self._pacer.advance(self._loop.time())):
            self._announce()
        if self._pacer.has_backlog:
            self._tick = self._loop.call_later(TICK_SECONDS, self._advance)
        elif self._pacer.is_finished:
            self._end(TurnResult(Turn.State.COMPLETE))

    def _end(self, result: TurnResult) -> None:
        a, b = self._pacer.a.shown, self._pacer.b.shown
        super()._end(replace(result, a=replace(self._a, text=a), b=replace(self._b, text=b)))

    def _announce(self) -> None:
        self._changed.set()  # Those who wait now wake, even once it is cleared.
        self._changed.clear()


def streamed_turn(turn_id: int) -> StreamedTurn | None:
    """The turn, if this process is the one that runs it."""
    return _streaming.get(turn_id)


async def wait_for_replies(started: StartedTurn) -> TurnResult:
    """Like a streamed turn, it runs to its end even if the caller leaves."""
    running = RunningTurn(started)
    generating = asyncio.create_task(running.generate())
    try:
        await asyncio.shield(generating)
    finally:
        await generating
        result = await sync_to_async(finish_turn)(started, running.result)
    return result
