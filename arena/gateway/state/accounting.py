"""What keys use. Requests add to sums in memory, and each second those become one transaction."""

import asyncio
import math
import time
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime

from django.db.models import F
from prometheus_client import Counter, Histogram

from arena.core.database import write_transaction
from arena.gateway.models import Key, Traffic
from arena.gateway.state.freshness import attempt, in_background
from arena.providers import budget
from inference.chat.recipes import Blend, Recipe, ServedModel
from inference.errors import OverBudget

CLIENT_LEFT = 499
_LABELS = ["product", "key"]
REQUESTS = Counter("ringside_gateway_requests", "Requests.", [*_LABELS, "model", "status"])
TOKENS = Counter("ringside_gateway_tokens", "Tokens read and written.", [*_LABELS, "direction"])
COST = Counter("ringside_gateway_cost_usd", "What the replies cost.", _LABELS)
FAILOVERS = Counter("ringside_gateway_failovers", "Requests passed on by a model.", ["model"])
LATENCY = Histogram(
    "ringside_gateway_latency_seconds",
    "Time until an answer begins.",
    _LABELS,
    buckets=(0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120),
)

Row = tuple[int, date, int]


@dataclass
class Batch:
    traffic: defaultdict[Row, defaultdict[str, float]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(int))
    )
    key_costs: defaultdict[int, float] = field(default_factory=lambda: defaultdict(float))
    provider_costs: defaultdict[int, float] = field(default_factory=lambda: defaultdict(float))


@dataclass
class Ledger:
    """`writing` is the batch on its way to the database. It stays there until it has arrived."""

    open: Batch = field(default_factory=Batch)
    writing: Batch | None = None
    dearest_request_usd: dict[int, float] = field(default_factory=dict)
    _flushing: asyncio.Task[None] | None = None

    def unwritten_usd(self, key_id: int) -> float:
        return sum(each.key_costs.get(key_id, 0) for each in (self.open, self.writing) if each)

    def add(self, key: Key, latency_ms: int, **amounts: float) -> None:
        row = self.open.traffic[key.pk, datetime.now(UTC).date(), latency_ms]
        for name, amount in amounts.items():
            row[name] += amount

    def flush(self) -> asyncio.Task[None]:
        if self._flushing is None or self._flushing.done():
            self._flushing = in_background(self._flush())
        return self._flushing

    async def _flush(self) -> None:
        # The second round takes a cost that came during the first, as its caller may be waiting.
        for is_first in (True, False):
            if self.writing is None:
                if not (self.open.traffic if is_first else self.open.key_costs):
                    return
                self.writing, self.open = self.open, Batch()
            if not await attempt(_write, self.writing):
                return
            self.writing = None


ledger = Ledger()


@write_transaction()
def _write(batch: Batch) -> bool:
    """In sorted order, so that two processes cannot deadlock."""
    for key_id, cost_usd in sorted(batch.key_costs.items()):
        Key.objects.filter(pk=key_id).update(spent_usd=F("spent_usd") + cost_usd)
    for provider_id, cost_usd in sorted(batch.provider_costs.items()):
        budget.charge(provider_id, cost_usd)
    for (key_id, day, latency_ms), amounts in sorted(batch.traffic.items()):
        row = {"key_id": key_id, "day": day, "latency_ms": latency_ms}
        sums = {name: F(name) + amount for name, amount in amounts.items()}
        if not Traffic.objects.filter(**row).update(**sums):
            Traffic.objects.bulk_create([Traffic(**row)], ignore_conflicts=True)
            Traffic.objects.filter(**row).update(**sums)
    return True


class Meter:
    """One request's account. Models charge it however their reply ends, so leaving is not free."""

    def __init__(self, key: Key, providers_over_budget: frozenset[int]) -> None:
        self.key, self.providers_over_budget = key, providers_over_budget
        self.model = ""
        self.cost_usd = 0.0
        self._labels = key.product.name, key.pk
        self._started = time.monotonic()
        self._latency: float | None = None
        self._is_closed = False

    def metered(self, recipe: Recipe) -> Recipe:
        if isinstance(recipe, Blend):
            return Blend(tuple(m._replace(recipe=self.metered(m.recipe)) for m in recipe.members))
        if not isinstance(recipe, ServedModel):
            return recipe
        payer = recipe.server.account
        provider_id = payer.provider_id if isinstance(payer, budget.ProviderAccount) else None
        return replace(recipe, server=replace(recipe.server, account=_Account(self, provider_id)))

    def begin_answer(self) -> None:
        if self._latency is None:
            self._latency = time.monotonic() - self._started

    def charge(self, cost_usd: float, provider_id: int | None) -> None:
        self.cost_usd += cost_usd
        ledger.open.key_costs[self.key.pk] += cost_usd
        if provider_id is not None:
            ledger.open.provider_costs[provider_id] += cost_usd
        ledger.add(self.key, 0, cost_usd=cost_usd)
        COST.labels(*self._labels).inc(cost_usd)

    def close(self, status: int, *, input_tokens: int = 0, output_tokens: int = 0) -> None:
        """Only the first call counts."""
        if self._is_closed:
            return
        self._is_closed = True
        ledger.add(
            self.key,
            0 if self._latency is None else _rounded_ms(self._latency),
            requests=1,
            duels=int(self.model == "duel"),
            refused=int(400 <= status < CLIENT_LEFT),
            errors=int(status >= 500),
            input_tokens=input_tokens,
            output_tokens=output_tokens,
        )
        REQUESTS.labels(*self._labels, self.model, status).inc()
        if self._latency is not None:
            LATENCY.labels(*self._labels).observe(self._latency)
        if status == 200:
            TOKENS.labels(*self._labels, "input").inc(input_tokens)
            TOKENS.labels(*self._labels, "output").inc(output_tokens)
            dearest = ledger.dearest_request_usd
            dearest[self.key.pk] = max(dearest.get(self.key.pk, 0), self.cost_usd)


@dataclass(frozen=True)
class _Account:
    meter: Meter
    provider_id: int | None

    async def require_budget(self) -> None:
        if self.provider_id in self.meter.providers_over_budget:
            raise OverBudget("Its provider has spent its budget for this month.")

    async def charge(self, cost_usd: float) -> None:
        self.meter.charge(cost_usd, self.provider_id)


def _rounded_ms(seconds: float) -> int:
    """To steps of a fifth, which keeps a day's rows few."""
    return round(1.2 ** round(math.log(max(seconds * 1000, 1), 1.2)))
