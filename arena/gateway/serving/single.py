"""One reply, from the first model that gives it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from dataclasses import replace

from django.conf import settings
from django.http import HttpResponseBase

from arena.core.database import write_transaction
from arena.core.errors import Refusal
from arena.gateway.completion_ids import single_id, user_digest
from arena.gateway.models import StoredCompletion
from arena.gateway.privacy import kept_messages, storable_json
from arena.gateway.serving import wire
from arena.gateway.serving.admission import settle
from arena.gateway.serving.errors import SAFETY_REFUSALS, refusal_for
from arena.gateway.serving.routing import as_asked
from arena.gateway.serving.schema import CompletionRequest
from arena.gateway.state import health
from arena.gateway.state.accounting import FAILOVERS, Meter
from arena.gateway.state.freshness import attempt, in_background, knowledge, wait_briefly
from arena.gateway.state.table import Route
from inference.chat.client import stream_reply
from inference.chat.events import Completion, Event, NoAnswer, Retraction, Text, ToolCall
from inference.errors import ModelError, PromptTooLong

logger = logging.getLogger(__name__)

# Each may be paid for, so one bad request is not tried on a whole arena.
MOST_FAILURES = 4


def when_request_ends(callback: Callable[[], object]) -> None:
    """Django runs a view and sends its stream in one task, which it cancels if the client goes."""
    task = asyncio.current_task()
    assert task is not None
    task.add_done_callback(lambda _: callback())


class SingleAnswer:
    def __init__(self, asked: CompletionRequest, routes: list[Route], meter: Meter) -> None:
        self._asked, self._routes, self._meter = asked, routes, meter
        self._reply, self._id = Completion(), ""
        self._chunks: wire.Chunks | None = None
        self._unsent: list[str] = []
        self._calls_begun = 0
        self._changed = asyncio.Event()

    async def whole(self) -> HttpResponseBase:
        tokens = await self._generate()
        return wire.whole_response(self._id, self._meter.model, [self._reply], tokens)

    async def stream(self) -> HttpResponseBase:
        """It waits for the first token, so that until then a failure has its own status."""
        generating = asyncio.create_task(self._generate())
        generating.add_done_callback(lambda _: self._changed.set())
        when_request_ends(generating.cancel)
        await self._changed.wait()
        if self._chunks is None:
            generating.result()
        return wire.stream_response(self._events(generating))

    async def _events(self, generating: asyncio.Task[wire.Tokens]) -> AsyncIterator[str]:
        """Tokens that arrived together leave in one write."""
        assert self._chunks is not None
        while not generating.done():
            self._changed.clear()
            if self._unsent:
                yield self._take_unsent()
            await self._changed.wait()
        try:
            last = self._chunks.finish([self._reply], generating.result())
        except Refusal as refusal:
            last = wire.error_event(refusal)
        yield self._take_unsent() + last

    def _take_unsent(self) -> str:
        events, self._unsent = self._unsent, []
        return "".join(events)

    async def _generate(self) -> wire.Tokens:
        try:
            route = await self._first_to_answer()
        except Refusal as refusal:
            self._meter.close(refusal.status)
            raise
        if not self._id:
            self._begin(route)
        tokens = wire.tokens_of(self._asked.chat, [self._reply])
        self._meter.close(200, **tokens._asdict())
        if self._asked.store:
            await self._store(route)
        await settle(self._meter.key)
        return tokens

    async def _first_to_answer(self) -> Route:
        refusals: list[Refusal] = []
        failures = 0
        for route in self._routes:
            self._meter.model = route.name
            is_last = route is self._routes[-1] or failures == MOST_FAILURES - 1
            try:
                await self._ask(route, is_last=is_last)
            except ModelError as error:
                refusals.append(refusal_for(error, route.name))
                failures += not isinstance(error, PromptTooLong)
                health.note_failure(route, error, self._reply.member_id)
                # To ask the next model would be a way around a safety filter.
                if self._id or isinstance(error, SAFETY_REFUSALS):
                    raise refusals[-1] from None
                if is_last:
                    break
                FAILOVERS.labels(route.name).inc()
            else:
                health.note_success(route)
                return route
        # If any model was merely down, the same request may yet succeed.
        worth_retrying = [each for each in refusals if each.status >= 500]
        raise (worth_retrying or refusals)[0]

    async def _ask(self, route: Route, *, is_last: bool) -> None:
        assert route.recipe is not None
        asked, reply = self._asked, Completion()
        self._reply = reply
        events = stream_reply(
            self._meter.metered(as_asked(route.recipe, asked)),
            asked.chat,
            timeout_seconds=settings.RINGSIDE_REPLY_TIMEOUT,
            stall_seconds=settings.RINGSIDE_SILENCE_TIMEOUT,
            waits_if_busy=is_last,
        )
        try:
            async with aclosing(events):
                async for event in events:
                    reply.add(event)
                    if asked.stream:
                        self._send(event, route)
        except NoAnswer as error:
            # As at OpenAI, the caller's own limit or stop may leave nothing.
            limits = {"length": asked.max_completion_tokens or asked.max_tokens, "stop": asked.stop}
            if not limits.get(error.cut_by or ""):
                raise
            reply.finish_reason = error.cut_by

    def _begin(self, route: Route) -> None:
        self._meter.begin_answer()
        self._id = single_id(self._meter.key.product_id, route.submission.pk, self._asked.user_id)
        if self._asked.stream:
            self._chunks = wire.Chunks(self._id, route.name, wants_usage=self._asked.wants_usage)
            self._unsent.append(self._chunks.start(0))

    def _send(self, event: Event, route: Route) -> None:
        if isinstance(event, Retraction) and self._id:
            event = Text("\n\n")  # What was sent cannot be taken back.
        if not isinstance(event, Text | ToolCall):
            return
        if not self._id:
            self._begin(route)
        assert self._chunks is not None
        if isinstance(event, Text):
            self._unsent.append(self._chunks.text(0, event.text))
        else:
            self._unsent.append(self._chunks.call(0, self._renumbered(event)))
        self._changed.set()

    def _renumbered(self, piece: ToolCall) -> ToolCall:
        """Clients join pieces by index, and some providers repeat indexes, ids and names."""
        calls = self._reply.tool_calls
        if len(calls) > self._calls_begun:
            self._calls_begun += 1
            return replace(piece, index=len(calls) - 1, id=piece.id or wire.new_call_id())
        place = max(
            place
            for place, call in enumerate(calls)
            if call.index == piece.index and piece.id in ("", call.id)
        )
        return ToolCall(arguments=piece.arguments, index=place)

    async def _store(self, route: Route) -> None:
        if knowledge.away_since is not None:
            logger.warning("The database is away, so %s is not stored.", self._id)
            return
        await wait_briefly(in_background(attempt(self._save, route)))

    @write_transaction()
    def _save(self, route: Route) -> None:
        key = self._meter.key
        StoredCompletion.objects.create(
            completion_id=self._id,
            key_id=key.pk,
            submission_id=route.submission.pk,
            user_digest=user_digest(key.product_id, self._asked.user_id),
            messages=kept_messages(self._asked.chat.messages),
            reply=wire.message_of(self._reply),
            metadata=storable_json(self._asked.metadata or {}),
        )
