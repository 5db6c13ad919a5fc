from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from arena.submissions.models import Submission
from inference.training import job


class Kind(models.TextChoices):
    REWARD = "reward", "Reward model"
    DPO = "dpo", "DPO adapter"


class State(models.TextChoices):
    """Only `arena.training.states` changes it."""

    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


OPEN = (State.QUEUED, State.RUNNING)


class Training(models.Model):
    """One model that is trained on the votes. No row holds any of the voters' text."""

    kind = models.CharField(max_length=16, choices=Kind.choices)
    base_model = models.CharField(max_length=200, help_text="A hub repo, a folder or an id.")
    base = models.ForeignKey(Submission, models.PROTECT, null=True, related_name="+")
    filters = models.JSONField(default=dict)
    options = models.JSONField(default=dict, help_text="Those that the operator set.")
    created_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+"
    )
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    state = models.CharField(max_length=16, choices=State.choices, default=State.QUEUED)
    detail = models.TextField(blank=True, help_text="What it does now, or waits for.")
    reason = models.TextField(blank=True, help_text="Why it ended without a submission.")
    failures = models.PositiveIntegerField(default=0, help_text="Since it last got further.")
    retry_at = models.DateTimeField(null=True)
    base_info = models.JSONField(null=True, help_text="What the base's files say about it.")
    placement = models.JSONField(null=True, help_text="The memory and GPU it has reserved.")

    progress = models.FloatField(default=0)
    losses = models.JSONField(default=list, help_text="Pairs of a step and its loss.")
    num_pairs = models.PositiveIntegerField(null=True, help_text="That it learned from.")
    num_held_out = models.PositiveIntegerField(null=True, help_text="That it was tested on.")
    voters_held_out = models.BooleanField(null=True, help_text="False if only prompts were.")
    accuracy = models.FloatField(null=True)
    accuracy_error = models.FloatField(null=True)
    length_baseline = models.FloatField(null=True)
    beats_baseline = models.BooleanField(null=True)

    has_model = models.BooleanField(default=False, help_text="The trained files are kept.")
    submission = models.OneToOneField(
        Submission, models.PROTECT, null=True, related_name="training"
    )

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.CheckConstraint(condition=Q(kind__in=Kind.values), name="known_training_kind"),
            models.CheckConstraint(
                condition=Q(state__in=State.values), name="known_training_state"
            ),
            models.CheckConstraint(
                condition=Q(kind=Kind.REWARD) | Q(base__isnull=False), name="dpo_has_a_base"
            ),
            models.CheckConstraint(
                condition=Q(state=State.DONE) | Q(submission=None, has_model=False),
                name="only_a_done_training_has_a_model",
            ),
            models.CheckConstraint(
                condition=~Q(state=State.RUNNING) | Q(placement__isnull=False),
                name="a_running_training_holds_room",
            ),
            models.UniqueConstraint(
                fields=["state"], condition=Q(state=State.RUNNING), name="one_training_at_a_time"
            ),
        ]

    def __str__(self) -> str:
        return f"training {self.pk}"

    @property
    def job_kind(self) -> job.Kind:
        return "dpo" if self.kind == Kind.DPO else "reward"

    @property
    def is_open(self) -> bool:
        return self.state in OPEN

    @property
    def can_be_deployed(self) -> bool:
        return self.has_model and self.submission_id is None
