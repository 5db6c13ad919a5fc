from django.db import models
from django.db.models import Q
from django.utils import timezone

from arena.submissions.models import Submission


class Product(models.Model):
    """What keys of one name share: their users. So a new key loses no votes and no erasure."""

    name = models.CharField(max_length=100, unique=True)
    allows_training = models.BooleanField(
        default=False, db_default=False, help_text="Its duels may enter preference data."
    )

    def __str__(self) -> str:
        return self.name


class Key(models.Model):
    """A product's way in. It is shown once, and stored as a hash."""

    product = models.ForeignKey(Product, models.PROTECT, related_name="keys")
    prefix = models.CharField(max_length=12)
    digest = models.CharField(max_length=64, unique=True)
    submission_ids = models.JSONField(null=True, help_text="Null for all that are approved.")
    rate = models.CharField(max_length=100, blank=True)
    budget_usd = models.FloatField(null=True)
    spent_usd = models.FloatField(default=0)
    created_at = models.DateTimeField(default=timezone.now)
    revoked_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.product} ({self.prefix}…)"

    @property
    def is_spent(self) -> bool:
        return self.budget_usd is not None and self.spent_usd >= self.budget_usd


class RateWindow(models.Model):
    """How many of a key's requests the web processes have claimed in one period of its rate."""

    key = models.ForeignKey(Key, models.CASCADE, related_name="+", db_index=False)
    seconds = models.PositiveBigIntegerField()
    ends_at = models.DateTimeField()
    claimed = models.PositiveBigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["key", "seconds"], name="one_rate_window")]

    def __str__(self) -> str:
        return f"rate window {self.pk}"


class Traffic(models.Model):
    """A key's requests on one day, in UTC, that began to answer about equally soon."""

    key = models.ForeignKey(Key, models.CASCADE, related_name="traffic", db_index=False)
    day = models.DateField()
    latency_ms = models.PositiveIntegerField(help_text="Rounded. 0 for what got no answer.")
    requests = models.PositiveBigIntegerField(default=0)
    duels = models.PositiveBigIntegerField(default=0)
    refused = models.PositiveBigIntegerField(default=0, help_text="For the caller's own fault.")
    errors = models.PositiveBigIntegerField(default=0)
    input_tokens = models.PositiveBigIntegerField(default=0)
    output_tokens = models.PositiveBigIntegerField(default=0)
    cost_usd = models.FloatField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["key", "day", "latency_ms"], name="one_traffic_row")
        ]

    def __str__(self) -> str:
        return f"traffic {self.pk}"


class Approval(models.Model):
    """An operator lets a developer's model read products' traffic."""

    submission = models.OneToOneField(
        Submission, models.CASCADE, primary_key=True, related_name="approval"
    )
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"approval of {self.submission}"


class Reign(models.Model):
    """One champion's time, overall, for a tag, or among a key's own models. Rows are the log."""

    tag = models.CharField(max_length=200, blank=True)
    key = models.ForeignKey(Key, models.CASCADE, null=True, related_name="+")
    submission = models.ForeignKey(Submission, models.PROTECT, related_name="reigns")
    reason = models.TextField()
    evidence = models.JSONField(default=dict)
    is_pinned = models.BooleanField(default=False)
    held = models.CharField(
        max_length=200, blank=True, help_text="A challenger whose proof rests on disputed votes."
    )
    since = models.DateTimeField(default=timezone.now)
    until = models.DateTimeField(null=True, db_index=True)

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(
                fields=["tag"], condition=Q(until=None, key=None), name="one_champion_a_tag"
            ),
            models.UniqueConstraint(
                fields=["key"], condition=Q(until=None), name="one_champion_a_key"
            ),
        ]

    def __str__(self) -> str:
        return f"reign of {self.submission}"


class SingleReply(models.Model):
    """A row about an answer that was no duel. `user_digest` is all that it knows of the user."""

    completion_id = models.CharField(max_length=64, unique=True)
    key = models.ForeignKey(Key, models.PROTECT, related_name="+")
    submission = models.ForeignKey(Submission, models.PROTECT, related_name="+")
    user_digest = models.CharField(max_length=16, blank=True, db_index=True)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.completion_id


class StoredCompletion(SingleReply):
    """Kept because its caller sent `store: true`."""

    messages = models.JSONField()
    reply = models.JSONField()
    metadata = models.JSONField(default=dict)


class Feedback(SingleReply):
    """A thumb. It never enters the ratings, and it outlives its comment."""

    is_up = models.BooleanField()
    comment = models.TextField(blank=True)

    @property
    def rating(self) -> int:
        return 1 if self.is_up else -1
