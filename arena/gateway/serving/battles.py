"""A key's rate, budget and figures also cover the messages that it sends to `battles/`."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from arena.battles.turns.results import TurnResult
from arena.battles.turns.starting import StartedTurn
from arena.core.errors import Refusal
from arena.gateway.models import Key
from arena.gateway.serving.admission import admit, settle
from arena.gateway.serving.routing import DUEL
from arena.gateway.serving.single import when_request_ends
from arena.gateway.serving.wire import tokens_of
from arena.gateway.state.accounting import CLIENT_LEFT, Meter
from arena.gateway.state.table import current_table

Report = Callable[[TurnResult], Awaitable[None]]


async def metered_turn(
    key: Key | None, start: Callable[[], Awaitable[StartedTurn]]
) -> tuple[StartedTurn, Report]:
    """Also returns what to call with the turn's result. With no key, nothing is counted."""
    if key is None:
        return await start(), _ignore
    meter = Meter(key, (await current_table()).providers_over_budget)
    when_request_ends(lambda: meter.close(CLIENT_LEFT))
    try:
        await admit(key)
        started = await start()
    except Refusal as refusal:
        meter.close(refusal.status)
        raise
    meter.model = DUEL

    async def report(result: TurnResult) -> None:
        try:
            result.require_complete()
        except Refusal as refusal:
            meter.close(refusal.status)
        else:
            meter.close(200, **tokens_of(started.a.request, [result.a, result.b])._asdict())
        await settle(key)

    a, b = (
        replace(side, callers_recipe=side.recipe and meter.metered(side.recipe))
        for side in (started.a, started.b)
    )
    return replace(started, a=a, b=b), report


async def _ignore(result: TurnResult) -> None:
    pass
