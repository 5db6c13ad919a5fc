"""Every request to a paid server is checked against its budget, and charged to it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from inference.chat.recipes import Server
from inference.prompts.fitting import estimate_prompt_tokens, estimate_tokens

if TYPE_CHECKING:
    from inference.chat.generation import Generation


@asynccontextmanager
async def metered(server: Server, generation: "Generation") -> AsyncIterator[None]:
    """Fills in the generation's cost. A reply that was stopped or broke off is paid for too."""
    if server.account:
        await server.account.require_budget()
    try:
        yield
    finally:
        usage = generation.usage
        if usage.cost_usd is None and server.price and generation.was_accepted:
            written = (
                text
                for each in generation.candidates.values()
                for text in (each.reasoning, each.text, *(c.arguments for c in each.tool_calls))
            )
            usage.cost_usd = server.price.cost_usd(
                input_tokens=usage.input_tokens or estimate_prompt_tokens(generation.prompt),
                output_tokens=usage.output_tokens or estimate_tokens("".join(written)),
            )
        if server.account and usage.cost_usd:
            await asyncio.shield(server.account.charge(usage.cost_usd))
