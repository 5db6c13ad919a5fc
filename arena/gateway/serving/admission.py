"""A key's rate and budget. The database holds both, so they span processes and need no Redis."""

import asyncio
import math
import time
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache

from django.utils import timezone
from limits import parse_many

from arena.core.database import write_transaction
from arena.core.errors import RateLimited
from arena.gateway.models import Key, RateWindow
from arena.gateway.serving.errors import OUT_OF_BUDGET, GatewayError
from arena.gateway.state.accounting import ledger
from arena.gateway.state.freshness import attempt, in_background, knowledge, wait_briefly

# With money for fewer requests than this, each one reads and writes the key's row.
REQUESTS_OF_SLACK = 500
# A process claims at most this share of what is left, so it strands little that others could use.
_SHARE_CLAIMED = 1 / 8


async def admit(key: Key) -> None:
    if key.budget_usd is not None:
        await _require_budget(key, key.budget_usd)
    taken = []
    try:
        for share in _shares(key.pk, key.rate):
            await share.take()
            taken.append(share)
    except RateLimited:
        for share in taken:
            share.left += 1
        raise


async def settle(key: Key) -> None:
    """Before an answer ends, so that the caller's next request meets its cost in any process."""
    if ledger.unwritten_usd(key.pk) and _is_nearly_spent(key):
        await wait_briefly(ledger.flush())


def _is_nearly_spent(key: Key) -> bool:
    if key.budget_usd is None:
        return False
    left = key.budget_usd - key.spent_usd - ledger.unwritten_usd(key.pk)
    return left <= REQUESTS_OF_SLACK * ledger.dearest_request_usd.get(key.pk, math.inf)


async def _require_budget(key: Key, budget_usd: float) -> None:
    if key.spent_usd < budget_usd and _is_nearly_spent(key) and knowledge.away_since is None:
        reading = in_background(attempt(_spent_usd, key.pk))
        await wait_briefly(reading)
        key.spent_usd = max(key.spent_usd, (reading.done() and reading.result()) or 0)
    if key.spent_usd + ledger.unwritten_usd(key.pk) >= budget_usd:
        message = f"This key has spent its budget of ${budget_usd:g}. An operator can raise it."
        raise GatewayError(429, message, code=OUT_OF_BUDGET)


def _spent_usd(key_id: int) -> float:
    return Key.objects.values_list("spent_usd", flat=True).get(pk=key_id)


@dataclass
class _Share:
    """This process's part of one period of a rate. It claims more at a time the more it uses."""

    key_id: int
    amount: int
    seconds: int
    left: int = 0
    used: int = 0
    wanted: int = 1
    ends_at: float = 0.0
    is_exhausted: bool = False
    claiming: asyncio.Task[None] | None = None

    async def take(self) -> None:
        while True:
            if (now := time.monotonic()) >= self.ends_at:
                self.wanted = max(self.used // 2, 1) if now < self.ends_at + 1 else 1
                self.left, self.used, self.is_exhausted = 0, 0, False
                self.ends_at = now + self.seconds
            # Without the database, this process counts alone.
            is_alone = knowledge.away_since is not None
            if self.left or (is_alone and not self.is_exhausted and self.used < self.amount):
                self.left, self.used = max(self.left - 1, 0), self.used + 1
                return
            if self.is_exhausted or is_alone:
                seconds = math.ceil(self.ends_at - now)
                message = f"This key has reached its rate. Try again in {seconds} s."
                raise RateLimited(message, retry_after_seconds=seconds)
            if self.claiming is None or self.claiming.done():
                self.claiming = in_background(self._claim())
            claiming = self.claiming
            await wait_briefly(claiming)
            if claiming.done():
                claiming.result()

    async def _claim(self) -> None:
        if claim := await attempt(_claim, self.key_id, self.amount, self.seconds, self.wanted):
            granted, seconds_left = claim
            self.left, self.is_exhausted = self.left + granted, not granted
            self.ends_at = time.monotonic() + seconds_left
            self.wanted = min(2 * self.wanted, self.amount)


@lru_cache(maxsize=4096)
def _shares(key_id: int, rate: str) -> list[_Share]:
    limits = parse_many(rate) if rate else []
    return [_Share(key_id, each.amount, each.get_expiry()) for each in limits]


@write_transaction()
def _claim(key_id: int, amount: int, seconds: int, wanted: int) -> tuple[int, float]:
    """How many requests are granted, and for how long. A period begins with its first request."""
    now = timezone.now()
    window, _ = RateWindow.objects.select_for_update().get_or_create(
        key_id=key_id, seconds=seconds, defaults={"ends_at": now}
    )
    if window.ends_at <= now:
        window.ends_at, window.claimed = now + timedelta(seconds=seconds), 0
    granted = min(wanted, math.ceil(max(amount - window.claimed, 0) * _SHARE_CLAIMED))
    if granted:
        window.claimed += granted
        window.save()
    return granted, (window.ends_at - now).total_seconds()
