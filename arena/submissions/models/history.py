"""What happened to a submission, and who has been told."""

import uuid

from django.db import models
from django.utils import timezone

from arena.core.audit import SYSTEM
from arena.submissions.models.kinds import Status
from arena.submissions.models.submission import Submission


class StatusChange(models.Model):
    submission = models.ForeignKey(Submission, models.CASCADE, related_name="status_changes")
    created_at = models.DateTimeField(default=timezone.now)
    previous_status = models.CharField(max_length=16, choices=Status.choices, blank=True)
    status = models.CharField(max_length=16, choices=Status.choices)
    actor = models.CharField(max_length=150)
    reason = models.TextField(blank=True)
    evidence = models.JSONField(null=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.submission}: {self.status}"

    @property
    def is_automatic(self) -> bool:
        return self.actor == SYSTEM


class StageState(models.TextChoices):
    """`pipeline.runner` sets the first three. A stage fails when a transition ends its run."""

    RUNNING = "running"
    WAITING = "waiting"
    DONE = "done"
    FAILED = "failed"


class StageRun(models.Model):
    """One stage of one pipeline or teardown, over all its attempts."""

    submission = models.ForeignKey(Submission, models.CASCADE, related_name="stage_runs")
    run = models.PositiveIntegerField()
    stage = models.CharField(max_length=32)
    state = models.CharField(max_length=16, choices=StageState.choices)
    started_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)
    attempts = models.PositiveIntegerField(default=1)
    faults = models.PositiveIntegerField(default=0, help_text="Attempts that met a passing fault.")
    retry_at = models.DateTimeField(null=True)
    log = models.TextField(blank=True)
    detail = models.TextField(blank=True, help_text="Why it waits, or why it failed.")
    bytes_done = models.BigIntegerField(null=True)
    bytes_total = models.BigIntegerField(null=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["submission", "run", "stage"], name="one_row_per_stage")
        ]

    def __str__(self) -> str:
        return f"{self.submission}: {self.stage}"

    @property
    def duration_seconds(self) -> float:
        return ((self.finished_at or timezone.now()) - self.started_at).total_seconds()


class WebhookDelivery(models.Model):
    change = models.OneToOneField(StatusChange, models.CASCADE, related_name="delivery")
    message_id = models.UUIDField(default=uuid.uuid4)
    attempts = models.PositiveIntegerField(default=0)
    due_at = models.DateTimeField(null=True, db_index=True, help_text="Null once it has ended.")
    delivered_at = models.DateTimeField(null=True)
    last_error = models.TextField(blank=True)

    class Meta:
        verbose_name_plural = "webhook deliveries"

    def __str__(self) -> str:
        return str(self.change)
