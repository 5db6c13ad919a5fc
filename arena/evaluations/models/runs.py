from django.db import models
from django.db.models import Q
from django.utils import timezone

from arena.battles.models import Vote
from arena.evaluations.models.material import OutputSet, Prompt, PromptSet
from arena.evaluations.models.setup import Judge, describe_scorer
from arena.submissions.models import Submission


class Kind(models.TextChoices):
    WIN_RATE = "win_rate", "Win rate"
    SAFETY = "safety", "Family-friendly"
    CHARACTER = "character", "Stay in character"
    PROFILE = "profile", "Speed"
    AGREEMENT = "agreement", "Agreement with voters"


class State(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


OPEN = (State.QUEUED, State.RUNNING)


class Run(models.Model):
    """One measurement of one submission, or of the judge."""

    kind = models.CharField(max_length=16, choices=Kind.choices)
    submission = models.ForeignKey(
        Submission, models.PROTECT, null=True, related_name="evaluation_runs"
    )
    prompt_set = models.ForeignKey(PromptSet, models.PROTECT, null=True, related_name="+")
    judge = models.ForeignKey(Judge, models.PROTECT, null=True, related_name="+")
    baseline = models.ForeignKey(Submission, models.PROTECT, null=True, related_name="+")
    baseline_outputs = models.ForeignKey(OutputSet, models.PROTECT, null=True, related_name="+")
    safety_model = models.ForeignKey(Submission, models.PROTECT, null=True, related_name="+")
    signature = models.CharField(max_length=64, help_text="Equal for runs that can be compared.")
    automatic = models.BooleanField()
    created_at = models.DateTimeField(default=timezone.now)

    state = models.CharField(
        max_length=16, choices=State.choices, default=State.QUEUED, db_index=True
    )
    detail = models.TextField(blank=True, help_text="Why it waits, or why it ended. Public.")
    error = models.TextField(blank=True, help_text="The latest fault, in the server's words.")
    total = models.PositiveIntegerField(default=0)
    completed = models.PositiveIntegerField(default=0)
    progress_at = models.DateTimeField(default=timezone.now)
    setbacks = models.PositiveIntegerField(default=0, help_text="Turns in a row that only failed.")
    retry_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    repeat_at = models.DateTimeField(null=True, help_text="When an ended run may be made anew.")
    result = models.JSONField(null=True)
    published_at = models.DateTimeField(null=True, help_text="When it became the score shown.")

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(
                fields=["submission", "signature"],
                condition=Q(state__in=OPEN),
                name="one_open_run_of_a_kind",
            )
        ]

    def __str__(self) -> str:
        return f"run {self.pk}"

    @property
    def is_open(self) -> bool:
        return self.state in OPEN

    @property
    def scorer(self) -> str:
        return describe_scorer(self.safety_model) if self.safety_model else str(self.judge or "")

    @property
    def baseline_name(self) -> str:
        if self.baseline_outputs:
            return self.baseline_outputs.generator or str(self.baseline_outputs)
        return self.baseline.submission_id if self.baseline else ""


class Item(models.Model):
    """One prompt, vote or batch size of a run. It is done once, with a result or an error."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="items")
    prompt = models.ForeignKey(Prompt, models.PROTECT, null=True, related_name="+")
    vote = models.ForeignKey(Vote, models.PROTECT, null=True, related_name="+")
    batch_size = models.PositiveIntegerField(null=True)
    done = models.BooleanField(default=False)
    faults = models.PositiveIntegerField(default=0)
    result = models.JSONField(null=True)
    error = models.TextField(blank=True)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["run", "prompt"], name="once_in_a_run")]

    def __str__(self) -> str:
        return f"item {self.pk}"


class Reply(models.Model):
    """Shared by all runs: a baseline answers once, and nobody can roll again for a better score."""

    submission = models.ForeignKey(Submission, models.PROTECT, related_name="+")
    prompt = models.ForeignKey(Prompt, models.PROTECT, related_name="+")
    turn = models.PositiveIntegerField()
    text = models.TextField(blank=True)

    class Meta:
        ordering = ["turn"]
        verbose_name_plural = "replies"
        constraints = [
            models.UniqueConstraint(
                fields=["submission", "prompt", "turn"], name="one_reply_to_a_turn"
            )
        ]

    def __str__(self) -> str:
        return self.text[:80]


class Verdict(models.Model):
    """What a scorer said, under a keyed hash of the scorer and the question. It holds no text."""

    key = models.CharField(max_length=64, primary_key=True)
    value = models.FloatField()

    def __str__(self) -> str:
        return self.key
