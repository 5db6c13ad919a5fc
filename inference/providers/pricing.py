"""What tokens cost."""

from typing import Protocol

from pydantic import Field

from inference.validation import StrictModel


class Price(StrictModel):
    """US dollars for a million tokens."""

    input: float = Field(ge=0, le=1e6)
    output: float = Field(ge=0, le=1e6)

    def cost_usd(self, *, input_tokens: int, output_tokens: int) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6


class Account(Protocol):
    """Whoever pays for a server's replies."""

    async def require_budget(self) -> None:
        """Raises `OverBudget`."""

    async def charge(self, cost_usd: float) -> None: ...
