"""A duel is a battle of one turn, whose chat the caller brought."""

import asyncio
import logging
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from django.conf import settings
from django.http import HttpResponseBase

from arena.battles.matchmaking import current_pool, draw_battle
from arena.battles.models import Battle, Conversation, Turn, Voter
from arena.battles.privacy.erasure import erase_conversation
from arena.battles.turns.leases import TURN_LEASE_SECONDS
from arena.battles.turns.limits import excess_tokens
from arena.battles.turns.results import TurnResult, finish_turn
from arena.battles.turns.running import RunningTurn, StreamedTurn
from arena.battles.turns.starting import StartedTurn, TurnSide, turn_side
from arena.battles.voters import KeyedProduct
from arena.core.database import in_database_thread, write_transaction
from arena.core.errors import InvalidInput, Refusal, Unavailable
from arena.core.leases import lease_expiry
from arena.core.rate_limits import enforce_rate_limit
from arena.gateway.completion_ids import duel_id
from arena.gateway.privacy import text_shown
from arena.gateway.serving import wire
from arena.gateway.serving.admission import settle
from arena.gateway.serving.errors import GatewayError
from arena.gateway.serving.routing import DUEL, as_asked, lacking
from arena.gateway.serving.schema import CompletionRequest
from arena.gateway.serving.single import when_request_ends
from arena.gateway.state.accounting import Meter
from arena.gateway.state.freshness import attempt, in_background, knowledge, wait_briefly
from arena.gateway.state.table import DATABASE_AWAY, Route
from arena.submissions.models import Submission
from arena.submissions.recipes import with_servers
from inference.chat.events import Completion
from inference.chat.request import ChatRequest
from inference.validation import storable

logger = logging.getLogger(__name__)

TOO_LONG = "The system text and the newest message are too long for a duel."


async def answer_with_duel(
    asked: CompletionRequest, routes: list[Route], meter: Meter
) -> HttpResponseBase:
    """If it raises a refusal, the caller has been sent nothing."""
    if len(routes) < 2:
        raise lacking(asked, "There is no pair") if asked.needs else _too_few()
    if knowledge.away_since is not None:
        raise Unavailable(DATABASE_AWAY)
    starting = in_background(attempt(start_duel, asked, routes, meter))
    try:
        # Who asked for a duel waits for it. Who only allowed one gets the champion instead.
        await (asyncio.wait([starting]) if asked.model == DUEL else wait_briefly(starting))
        if not starting.done() or (started := starting.result()) is None:
            raise Unavailable(DATABASE_AWAY)
    except BaseException:  # The client's leaving too.
        in_background(_discard_once_started(starting))
        raise
    meter.model = DUEL
    duel = _Duel(asked, started, meter)
    return await (duel.stream() if asked.stream else duel.whole())


def start_duel(asked: CompletionRequest, routes: list[Route], meter: Meter) -> StartedTurn:
    request = asked.chat
    allowed = Submission.objects.filter(pk__in=[route.submission.pk for route in routes])
    caller = KeyedProduct(meter.key.product_id, asked.user_id, allowed)
    try:
        pool = current_pool(request, excess_tokens(request), among=allowed)
    except InvalidInput:
        raise _too_long() from None
    if pool.matchmaker is None:
        raise _too_few()
    voter = caller.voter()
    if asked.user_id:  # Callers with no name are one voter, whom only the key's rate limits.
        enforce_rate_limit("duels for this user", voter.pk, settings.RINGSIDE_VOTER_RATE)
    opening, prompt = _as_conversation(request)
    with write_transaction():
        voter = Voter.objects.select_for_update(no_key=True).get(pk=voter.pk)
        conversation = Conversation.objects.create(voter=voter, tags=asked.tags, **opening)
        battle = draw_battle(conversation, pool)
        Battle.objects.filter(pk=battle.pk).update(replying_until=lease_expiry(TURN_LEASE_SECONDS))
        turn = Turn.objects.create(battle=battle, prompt=prompt)

    def side(key: int) -> TurnSide:
        plain = turn_side(with_servers(Submission.objects.all()).get(pk=key), request)
        recipe = plain.recipe and meter.metered(as_asked(plain.recipe, asked))
        return replace(plain, callers_recipe=recipe)

    a, b = side(battle.submission_a_id), side(battle.submission_b_id)
    return StartedTurn(turn, conversation, caller, [], not battle.redrawn, a=a, b=b)


async def _discard_once_started(starting: asyncio.Task[StartedTurn | None]) -> None:
    await asyncio.wait([starting])
    if not starting.exception() and (started := starting.result()):
        await attempt(_discard, started)


def _discard(started: StartedTurn) -> None:
    """Nobody saw this duel, so it keeps no text and costs its user no skip."""
    if started.has_new_pair:
        with write_transaction():
            Battle.objects.filter(pk=started.turn.battle_id).update(waived=True)
    erase_conversation(started.conversation.pk, started.caller)


def _as_conversation(request: ChatRequest) -> tuple[dict[str, Any], str]:
    """The fields of a conversation, and the newest message. Only what people said is in them."""
    said = [
        {"role": each.role, "content": text}
        for each in request.history
        if each.role != "tool" and (text := text_shown(each))
    ]
    newest = max((place for place, each in enumerate(said) if each["role"] == "user"), default=None)
    opening = {"system_text": storable(request.system_text), "history": said[:newest]}
    return opening, "" if newest is None else said[newest]["content"]


class _Duel:
    def __init__(self, asked: CompletionRequest, started: StartedTurn, meter: Meter) -> None:
        self._asked, self._started, self._meter = asked, started, meter
        self._id = duel_id(started.conversation.pk)

    async def whole(self) -> HttpResponseBase:
        turn = RunningTurn(self._started)
        when_request_ends(turn.stop)
        storing = in_background(self._generate_and_store(turn))
        in_background(_settle_after(storing, turn))
        if (result := await asyncio.shield(storing)) is None:
            raise Unavailable(DATABASE_AWAY)
        _require_complete(result)
        self._meter.begin_answer()
        return wire.whole_response(self._id, DUEL, *await self._conclude(result))

    async def _generate_and_store(self, turn: RunningTurn) -> TurnResult | None:
        await turn.generate()
        return await attempt(finish_turn, self._started, turn.result)

    async def stream(self) -> HttpResponseBase:
        turn = StreamedTurn(self._started)
        when_request_ends(turn.stop)
        gains = turn.follow()
        if (first := await anext(gains, None)) is None:
            _require_complete(turn.result)
        self._meter.begin_answer()
        return wire.stream_response(self._events(turn, first or ("", ""), gains))

    async def _events(
        self, turn: StreamedTurn, first: tuple[str, str], gains: AsyncIterator[tuple[str, str]]
    ) -> AsyncIterator[str]:
        chunks = wire.Chunks(self._id, DUEL, wants_usage=self._asked.wants_usage)

        def texts(gain: tuple[str, str]) -> str:
            return "".join(chunks.text(index, text) for index, text in enumerate(gain) if text)

        yield chunks.start(0) + chunks.start(1) + texts(first)
        async for gain in gains:
            yield texts(gain)
        try:
            _require_complete(turn.result)
        except Refusal as refusal:
            self._meter.close(refusal.status)
            yield wire.error_event(refusal)
            return
        replies, tokens = await self._conclude(turn.result)
        # Calls come whole and last, as their pace would tell the faster side.
        calls = [chunks.call(i, call) for i, each in enumerate(replies) for call in each.tool_calls]
        yield "".join(calls) + chunks.finish(replies, tokens)

    async def _conclude(self, result: TurnResult) -> tuple[list[Completion], wire.Tokens]:
        replies = [
            replace(reply, tool_calls=wire.with_own_ids(reply.tool_calls))
            for reply in (result.a, result.b)
        ]
        tokens = wire.tokens_of(self._asked.chat, replies)
        self._meter.close(200, **tokens._asdict())
        await settle(self._meter.key)
        return replies, tokens


async def _settle_after(storing: asyncio.Task[TurnResult | None], turn: RunningTurn) -> None:
    """The caller hears of a failure at once, and need not wait for it to be settled."""
    try:
        if await storing:
            await turn.settle(in_database_thread)
    except Exception:
        logger.exception("Could not settle a failed duel")
    finally:
        turn.cancel()


def _require_complete(result: TurnResult) -> None:
    if result.state == Turn.State.TOO_LONG:
        raise _too_long()
    result.require_complete()


def _too_long() -> GatewayError:
    return GatewayError(400, TOO_LONG, code="context_length_exceeded", param="messages")


def _too_few() -> GatewayError:
    message = "A duel needs two models that are ready, and that this key may use."
    return GatewayError(503, message, code="model_unavailable")
