from django.conf import settings
from django.db import models
from django.utils import timezone


class Voter(models.Model):
    """Someone who votes, or a network that guests vote from. Each can be banned or flagged."""

    class Kind(models.TextChoices):
        BROWSER = "browser"
        ACCOUNT = "account"
        PRODUCT = "product"
        IMPORTED = "imported"
        NETWORK = "network"

    kind = models.CharField(max_length=8, choices=Kind)
    name = models.CharField(
        max_length=200,
        help_text="A hash of the cookie or network, or an id from an account, product or file.",
    )
    scope = models.BigIntegerField(
        default=0, help_text="For a product's user, the id of the operator whose product it is."
    )
    user = models.OneToOneField(
        settings.AUTH_USER_MODEL,
        null=True,
        blank=True,
        on_delete=models.SET_NULL,
        related_name="voter",
    )
    created_at = models.DateTimeField(default=timezone.now)
    banned_at = models.DateTimeField(null=True, blank=True)
    ban_reason = models.TextField(blank=True)
    flagged_at = models.DateTimeField(null=True, blank=True)
    flag_reason = models.TextField(blank=True)
    flag_evidence = models.JSONField(default=dict, blank=True)
    cleared_at = models.DateTimeField(
        null=True, blank=True, help_text="The detector leaves a cleared voter alone."
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["kind", "scope", "name"], name="one_voter_per_name")
        ]

    def __str__(self) -> str:
        return f"voter {self.pk}"

    @property
    def product_id(self) -> int | None:
        """Set for a user of a product that calls with a gateway key."""
        return -self.scope if self.scope < 0 else None
