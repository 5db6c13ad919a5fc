"""What a provider has cost in this calendar month, in UTC.

A recipe carries its provider's account, so every caller of `stream_reply` is checked and charged.
"""

import logging
from dataclasses import dataclass
from datetime import UTC, timedelta

from django.db.models import Case, F, QuerySet, Value, When
from django.db.models.functions import Now
from django.utils import timezone

from arena.core.database import OUTAGES, in_database_thread, write_transaction
from arena.providers.models import Provider
from inference.errors import OverBudget

logger = logging.getLogger(__name__)


def over_budget() -> QuerySet[Provider]:
    """`Provider.is_over_budget`, for use inside other queries."""
    spent = Case(When(spent_until__gt=Now(), then=F("spent_usd")), default=Value(0.0))
    return Provider.objects.filter(monthly_budget_usd__lte=spent)


def require_budget(provider_id: int) -> None:
    """Raises `OverBudget`. Replies that are under way when the money runs out still finish."""
    if provider := over_budget().filter(pk=provider_id).first():
        raise OverBudget(f"The provider {provider} has spent its budget for this month.")


def charge(provider_id: int, cost_usd: float) -> None:
    first = timezone.now().astimezone(UTC).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    month_end = (first + timedelta(days=31)).replace(day=1)
    so_far = Case(When(spent_until=month_end, then=F("spent_usd")), default=Value(0.0))
    with write_transaction():
        row = Provider.objects.filter(pk=provider_id)
        row.update(spent_usd=so_far + cost_usd, spent_until=month_end)


@dataclass(frozen=True)
class ProviderAccount:
    provider_id: int

    async def require_budget(self) -> None:
        await in_database_thread(require_budget, self.provider_id)

    async def charge(self, cost_usd: float) -> None:
        try:
            await in_database_thread(charge, self.provider_id, cost_usd)
        except OUTAGES as error:  # The reply is paid for, so it is not thrown away.
            logger.error("Could not charge $%g to a provider: %s", cost_usd, error)
