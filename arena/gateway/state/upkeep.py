"""What a web process does for the gateway between requests, as ASGI's lifespan."""

import asyncio

from arena.core.web.asgi_guards import Message, Receive, Send
from arena.gateway.state.accounting import ledger
from arena.gateway.state.freshness import PATIENCE_SECONDS
from arena.gateway.state.table import keep_table_fresh

EVERY_SECONDS = 1.0


async def lifespan(scope: Message, receive: Receive, send: Send) -> None:
    await receive()
    upkeep = asyncio.create_task(_keep_up())
    await send({"type": "lifespan.startup.complete"})
    await receive()
    upkeep.cancel()
    for _ in range(2):  # The first may be under way already, and lack the newest requests.
        await asyncio.wait([ledger.flush()], timeout=PATIENCE_SECONDS / 2)
    await send({"type": "lifespan.shutdown.complete"})


async def _keep_up() -> None:
    while True:
        keep_table_fresh()
        ledger.flush()
        await asyncio.sleep(EVERY_SECONDS)
