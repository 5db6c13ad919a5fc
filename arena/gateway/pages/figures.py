"""A key's traffic, as its page shows it."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from arena.gateway.models import Key, Traffic

DAYS_SHOWN = 30
_SUMS = ("requests", "duels", "refused", "errors", "input_tokens", "output_tokens", "cost_usd")


@dataclass
class Figures:
    sums: dict[str, float] = field(default_factory=lambda: dict.fromkeys(_SUMS, 0))
    latencies_ms: Counter[int] = field(default_factory=Counter)

    def add(self, row: Traffic) -> None:
        for name in _SUMS:
            self.sums[name] += getattr(row, name)
        if row.latency_ms:
            self.latencies_ms[row.latency_ms] += row.requests

    @property
    def p50_ms(self) -> int | None:
        return self._percentile(0.5)

    @property
    def p95_ms(self) -> int | None:
        return self._percentile(0.95)

    def _percentile(self, share: float) -> int | None:
        left = share * self.latencies_ms.total()
        for latency_ms, count in sorted(self.latencies_ms.items()):
            if (left := left - count) <= 0:
                return latency_ms
        return None


def figures_of(key: Key) -> tuple[Figures, dict[object, Figures]]:
    """Over the last days, and for each of them, the newest first."""
    total, days = Figures(), dict[object, Figures]()
    start = datetime.now(UTC).date() - timedelta(days=DAYS_SHOWN - 1)
    for row in key.traffic.filter(day__gte=start).order_by("-day"):
        total.add(row)
        days.setdefault(row.day, Figures()).add(row)
    return total, days
