from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone

_AT_MOST_A_BILLION = MaxValueValidator(10**9)


class Policy(models.Model):
    """The rules that operators change while the arena runs. There is one row."""

    auto_retire = models.BooleanField(default=True, help_text="Retire proven losers unasked.")
    dry_run = models.BooleanField(
        default=False, help_text="Record what would be retired, and retire nothing."
    )
    keep_best = models.PositiveIntegerField(
        default=3,
        validators=[MinValueValidator(2), _AT_MOST_A_BILLION],
        help_text="How many models the arena keeps.",
    )
    confidence = models.FloatField(
        default=0.95,
        validators=[MinValueValidator(0.5), MaxValueValidator(0.9999)],
        help_text="How sure the arena must be before it retires a model.",
    )
    min_battles = models.PositiveIntegerField(
        default=30,
        validators=[MinValueValidator(1), _AT_MOST_A_BILLION],
        help_text="Battles since its last activation before a model can retire.",
    )
    min_voters = models.PositiveIntegerField(
        default=5,
        validators=[MinValueValidator(1), _AT_MOST_A_BILLION],
        help_text="Distinct voters behind those battles.",
    )
    battle_budget = models.PositiveIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(1), _AT_MOST_A_BILLION],
        help_text="Past this many battles, a model outside the best retires unproven.",
    )
    max_active_per_developer = models.PositiveIntegerField(
        default=3,
        validators=[MinValueValidator(1), _AT_MOST_A_BILLION],
        help_text="Submissions that one developer may have pending or running.",
    )
    max_newcomer_share = models.FloatField(
        default=0.5,
        validators=[MinValueValidator(0.05), MaxValueValidator(1.0)],
        help_text="The largest share of battles that one model gets, where the pool allows.",
    )
    min_family_friendly_score = models.FloatField(
        null=True,
        blank=True,
        validators=[MinValueValidator(0.0), MaxValueValidator(1.0)],
        help_text="Keep a model out of battles until its safety score reaches this.",
    )
    duel_share = models.FloatField(
        default=0.05,
        validators=[MinValueValidator(0.0), MaxValueValidator(1.0)],
        help_text="Of the gateway's requests that allow a duel, the share that become one.",
    )
    owners_read_product_text = models.BooleanField(
        default=False, help_text="Show a model's owner the text of its battles in products."
    )

    class Meta:
        verbose_name_plural = "policy"
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="one_policy")]

    def __str__(self) -> str:
        return "Policy"


class AuditEntry(models.Model):
    """Who did what. Names are text, so that an entry outlives what it names."""

    created_at = models.DateTimeField(default=timezone.now)
    actor = models.CharField(max_length=150)
    action = models.CharField(max_length=64)
    target = models.TextField(blank=True)
    detail = models.TextField(blank=True)

    class Meta:
        ordering = ["-id"]
        verbose_name_plural = "audit entries"

    def __str__(self) -> str:
        return f"{self.actor}: {self.action} {self.target}"

    @property
    def target_name(self) -> str:
        """Without a noun that the action has just said, as in "ban voter" of "voter 3"."""
        noun, _, name = self.target.partition(" ")
        return name if name and self.action.endswith(f" {noun.lower()}") else self.target


class Lease(models.Model):
    """A claim on a piece of work, which lapses unless its holder keeps renewing it."""

    name = models.CharField(max_length=200, primary_key=True)
    holder = models.UUIDField()
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name
