"""What a request cost, and charging it to whoever pays."""

import asyncio

from inference.chat.events import Usage
from inference.chat.recipes import Server
from inference.chat.request import Prompt
from inference.prompts.fitting import estimate_prompt_tokens, estimate_tokens


async def settle(server: Server, usage: Usage, prompt: Prompt, written: str) -> None:
    """Fills in `usage.cost_usd`. A reply that broke off has no count, so its text is estimated."""
    if usage.cost_usd is None and server.price:
        usage.cost_usd = server.price.cost_usd(
            input_tokens=usage.input_tokens or estimate_prompt_tokens(prompt),
            output_tokens=usage.output_tokens or estimate_tokens(written),
        )
    if server.account and usage.cost_usd:
        await asyncio.shield(server.account.charge(usage.cost_usd))
