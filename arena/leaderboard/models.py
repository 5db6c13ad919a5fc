"""All but the history and the dry runs can be worked out again from the votes."""

from django.db import models
from django.utils import timezone

from arena.leaderboard.imports import models as import_models  # noqa: F401
from arena.submissions.models import Submission
from ratings.retirement import Action


class VoteBlock(models.Model):
    """The votes of one range of ids, packed as columns."""

    number = models.BigIntegerField(primary_key=True)
    digest = models.CharField(max_length=32, blank=True, help_text="Blank: to be packed again.")
    data = models.BinaryField()

    class Meta:
        # Lets the tick read every digest without touching the data.
        indexes = [models.Index(fields=["number", "digest"], name="vote_block_digests")]

    def __str__(self) -> str:
        return f"Block {self.number}"


class Rebuild(models.Model):
    """A request to check every block against the votes, and to rate them afresh."""

    requested_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"Rebuild {self.pk}"


class Progress(models.Model):
    """How far a job that follows the plain leaderboard has come."""

    name = models.CharField(max_length=32, primary_key=True)
    signature = models.CharField(max_length=32, blank=True)
    rest_until = models.DateTimeField()

    def __str__(self) -> str:
        return self.name


class Snapshot(models.Model):
    """One view of the ratings at one moment. The plain view has no category or style control."""

    category = models.CharField(max_length=200, blank=True)
    style_control = models.BooleanField(default=False)
    slice = models.CharField(
        max_length=32, blank=True, default="", help_text="A digest of filters rated on request."
    )
    signature = models.CharField(max_length=32, help_text="A digest of all it was made from.")
    published = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    seconds = models.FloatField(default=0)
    num_battles = models.PositiveBigIntegerField()
    num_groups = models.PositiveIntegerField()
    anchor = models.TextField(blank=True)
    excluded = models.JSONField(default=dict, help_text="Votes left out, counted by reason.")
    style_weights = models.JSONField(default=dict)
    dropped_features = models.JSONField(default=list, help_text="Style left out of the fit.")
    against_running = models.BooleanField(
        default=False, help_text="Intervals are measured against the running models."
    )
    is_base = models.BooleanField(default=False, help_text="A full fit that others build on.")
    base = models.ForeignKey(
        "self",
        models.CASCADE,
        null=True,
        blank=True,
        related_name="+",
        help_text="In a long history, it holds the standings of the past models.",
    )
    refit_after = models.DateTimeField(null=True, blank=True, help_text="When a new base is due.")

    def __str__(self) -> str:
        return f"Snapshot {self.pk}"


class PastSummary(models.Model):
    """What a quick fit needs of a base. It is written last, so it marks the base as whole."""

    snapshot = models.OneToOneField(
        Snapshot, models.CASCADE, primary_key=True, related_name="past_summary"
    )
    running = models.JSONField(help_text="The running submissions' primary keys, by their ids.")
    data = models.BinaryField()

    def __str__(self) -> str:
        return f"Summary of base {self.snapshot_id}"


class Standing(models.Model):
    """A model's row in a snapshot. Read it through `standings`, which completes a base's ranks."""

    snapshot = models.ForeignKey(Snapshot, models.CASCADE, related_name="standings", db_index=False)
    submission = models.ForeignKey(Submission, models.CASCADE, related_name="standings")
    group = models.PositiveIntegerField()
    rank = models.PositiveIntegerField()
    rank_best = models.PositiveIntegerField()
    rank_worst = models.PositiveIntegerField()
    elo_rating = models.FloatField()
    elo_lower = models.FloatField()
    elo_upper = models.FloatField()
    celo_rating = models.FloatField()
    provisional = models.BooleanField()
    num_battles = models.PositiveBigIntegerField()
    num_wins = models.PositiveBigIntegerField()
    num_ties = models.PositiveBigIntegerField()
    num_losses = models.PositiveBigIntegerField()
    win_ratio = models.FloatField()
    opponents = models.BinaryField(help_text="Packed: its record against each model it met.")
    running_rank_best = models.PositiveIntegerField(null=True, blank=True)
    running_rank_worst = models.PositiveIntegerField(null=True, blank=True)
    superseded = models.BooleanField(
        default=False, help_text="A current model's row in a base, kept for its `opponents`."
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["snapshot", "submission"], name="one_standing_each")
        ]

    def __str__(self) -> str:
        return f"Rank {self.rank} in snapshot {self.snapshot_id}"


class OfferedLabel(models.Model):
    """One of the commonest labels, which the board's filters list."""

    class Kind(models.TextChoices):
        TAG = "tag"
        LANGUAGE = "language"
        TOPIC = "topic"

    kind = models.CharField(max_length=8, choices=Kind)
    name = models.CharField(max_length=200)

    def __str__(self) -> str:
        return self.name


class RatingPoint(models.Model):
    """A point of a model's rating history."""

    submission = models.ForeignKey(Submission, models.CASCADE, related_name="rating_points")
    created_at = models.DateTimeField()
    elo_rating = models.FloatField()
    elo_lower = models.FloatField()
    elo_upper = models.FloatField()
    num_battles = models.PositiveBigIntegerField()

    def __str__(self) -> str:
        return f"{self.elo_rating:.0f} after {self.num_battles} battles"


class RetirementRisk(models.Model):
    """What the retirement policy makes of a running model, as of a plain snapshot."""

    snapshot = models.ForeignKey(Snapshot, models.CASCADE, related_name="risks")
    submission = models.ForeignKey(Submission, models.CASCADE, related_name="risks")
    action = models.CharField(max_length=16, choices=[(each.value, each.value) for each in Action])
    reason = models.TextField()
    bar = models.TextField(blank=True)
    gap = models.FloatField(null=True)
    error = models.FloatField(null=True)
    battles = models.PositiveBigIntegerField()
    voters = models.PositiveBigIntegerField()
    battles_left = models.PositiveBigIntegerField(null=True)

    def __str__(self) -> str:
        return self.reason


class DryRun(models.Model):
    """A retirement that the policy would have made. There is at most one for each activation."""

    submission = models.ForeignKey(Submission, models.CASCADE, related_name="dry_runs")
    activated_at = models.DateTimeField()
    created_at = models.DateTimeField(default=timezone.now)
    reason = models.TextField()
    evidence = models.JSONField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["submission", "activated_at"], name="one_dry_run_each")
        ]

    def __str__(self) -> str:
        return self.reason
