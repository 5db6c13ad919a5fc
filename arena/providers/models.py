from django.db import models
from django.utils import timezone

from arena.core.encryption import SecretField
from inference.providers.presets import OTHER, PRESETS, Preset


class Provider(models.Model):
    name = models.CharField(max_length=50, unique=True)
    preset = models.CharField(max_length=20, blank=True)
    base_url = SecretField()
    api_key = SecretField()
    headers = SecretField(help_text="A JSON object.")
    monthly_budget_usd = models.FloatField(null=True)
    # Only `budget.charge` writes these two.
    spent_usd = models.FloatField(default=0, help_text="In the month that ends at `spent_until`.")
    spent_until = models.DateTimeField(default=timezone.now)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name

    @property
    def ways(self) -> Preset:
        return PRESETS.get(self.preset, OTHER)

    @property
    def spent_this_month_usd(self) -> float:
        return self.spent_usd if self.spent_until > timezone.now() else 0.0

    @property
    def is_over_budget(self) -> bool:
        budget = self.monthly_budget_usd
        return budget is not None and self.spent_this_month_usd >= budget

    @property
    def needs_prices(self) -> bool:
        """Without them, its budget would never be reached."""
        return self.monthly_budget_usd is not None and not self.ways.reports_cost
