"""A turn while its replies arrive. It belongs to no socket, so it survives a reload."""

import asyncio
import contextvars
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace
from typing import TypeVar

from asgiref.sync import sync_to_async
from django.conf import settings

from arena.battles.models import Side, Turn
from arena.battles.turns.failures import Diagnosis, diagnose
from arena.battles.turns.leases import renew_turns
from arena.battles.turns.masks import NameMask, masked
from arena.battles.turns.pacing import Lane, Pacer
from arena.battles.turns.results import TurnResult, finish_turn, settle_failure
from arena.battles.turns.starting import StartedTurn, TurnSide
from arena.battles.turns.traces import learn_from_retraction
from arena.core.database import in_database_thread, release_connection
from arena.core.leases import renewing
from inference.chat.client import stream_reply
from inference.chat.events import Completion, Finish, Retraction, Text
from inference.errors import ModelError, ModelFailed, ModelTimedOut, PromptTooLong

logger = logging.getLogger(__name__)

T = TypeVar("T")

MAX_REPLY_LENGTH = 100_000
TICK_SECONDS = 0.025
_STATE_AFTER: dict[type, Turn.State] = {
    ModelTimedOut: Turn.State.TIMED_OUT,
    PromptTooLong: Turn.State.TOO_LONG,
}

_streaming: dict[int, "StreamedTurn"] = {}
# The loop keeps only weak references to its tasks.
_tasks: set[asyncio.Task[None]] = set()


class RunningTurn:
    """Asks both models at once. The first failure voids the turn, and `settle` finds its cause."""

    def __init__(self, started: StartedTurn) -> None:
        self.started = started
        self.result = TurnResult(Turn.State.STOPPED)
        self._pacer = Pacer()
        self._a, self._b = Completion(), Completion()
        self._over = asyncio.Event()
        self._readers: dict[Side, asyncio.Task[None]] = {}
        self._diagnoses: dict[Side, asyncio.Task[Diagnosis]] = {}

    async def generate(self) -> None:
        loop = asyncio.get_running_loop()
        sides = (
            (Side.A, self.started.a, self._pacer.a, self._a),
            (Side.B, self.started.b, self._pacer.b, self._b),
        )
        self._readers = {side[0]: asyncio.create_task(self._read(*side)) for side in sides}
        with renewing(
            renew_turns, self.started.turn.pk, on_loss=lambda: loop.call_soon_threadsafe(self.stop)
        ):
            try:
                await self._over.wait()
            finally:
                if self.result.error is None:
                    self.cancel()

    async def settle(self, call: Callable[..., Awaitable[None]]) -> None:
        """The other side goes on only while it may win by forfeit. `call` reaches the database."""
        if self.result.error is None:
            for side, reply in ((self.started.a, self._a), (self.started.b, self._b)):
                await learn_from_retraction(side.submission.pk, side.recipe, reply, call)
            return
        if all(each.may_forfeit for each in (await self._diagnosed()).values()):
            await asyncio.wait(self._readers.values())
        for reader in self._readers.values():
            reader.cancel()
        failed = await self._diagnosed()
        replies = {Side.A: self._a, Side.B: self._b}
        completed = {side: reply for side, reply in replies.items() if reply.finish_reason}
        await call(settle_failure, self.started, failed, completed)

    def stop(self) -> None:
        self._end(TurnResult(Turn.State.STOPPED))

    def cancel(self) -> None:
        for task in (*self._readers.values(), *self._diagnoses.values()):
            task.cancel()

    async def _diagnosed(self) -> dict[Side, Diagnosis]:
        return {side: await task for side, task in list(self._diagnoses.items())}

    async def _read(self, name: Side, side: TurnSide, lane: Lane, reply: Completion) -> None:
        try:
            await self._fill(side, lane, reply)
        except Exception as error:  # Whatever went wrong, the voter must not be left waiting.
            diagnosing = diagnose(side.recipe, error, reply.member_id)
            self._diagnoses[name] = asyncio.create_task(diagnosing)
            self._fail(side, error)
        else:
            lane.is_complete = True
            self._progress()

    async def _fill(self, side: TurnSide, lane: Lane, reply: Completion) -> None:
        if side.recipe is None:
            raise ModelFailed("Its server is not running.")
        unmasked = stream_reply(
            side.callers_recipe or side.recipe,
            side.request,
            timeout_seconds=settings.RINGSIDE_REPLY_TIMEOUT,
            stall_seconds=settings.RINGSIDE_SILENCE_TIMEOUT,
        )
        events = masked(unmasked, NameMask(side.identities, side.request))
        async with aclosing(events):
            async for event in events:
                reply.add(event)
                if isinstance(event, Retraction):
                    lane.retract()
                elif isinstance(event, Text):
                    lane.add(event.text[: max(MAX_REPLY_LENGTH - len(lane.text), 0)])
                    if len(reply.text) > MAX_REPLY_LENGTH:
                        reply.text = reply.text[:MAX_REPLY_LENGTH]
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
        self._end(TurnResult(_STATE_AFTER.get(type(error), Turn.State.FAILED), error=error))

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
        task = asyncio.create_task(self._run(), context=contextvars.Context())
        _tasks.add(task)
        task.add_done_callback(_tasks.discard)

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
        """The voter hears of a failure at once, and need not wait for it to be settled."""
        try:
            await self._generate_and_store()
            await self.settle(in_database_thread)
        except Exception:
            logger.exception("Could not settle a failed turn")
        finally:
            self.cancel()

    async def _generate_and_store(self) -> None:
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
            self._end(TurnResult(Turn.State.COMPLETE, a=self._a, b=self._b))

    def _end(self, result: TurnResult) -> None:
        if result.state != Turn.State.COMPLETE:
            a, b = Completion(self._pacer.a.shown), Completion(self._pacer.b.shown)
            result = replace(result, a=a, b=b)
        super()._end(result)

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
        try:
            await generating
            result = await _in_this_request(finish_turn, started, running.result)
            await running.settle(_in_this_request)
        finally:
            running.cancel()
    return result


async def _in_this_request(function: Callable[..., T], *args: object) -> T:
    def call() -> T:
        try:
            return function(*args)
        finally:
            release_connection()

    return await sync_to_async(call)()
