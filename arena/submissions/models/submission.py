"""A submission, with its columns in five groups. They all share one table."""

from datetime import date
from zoneinfo import ZoneInfo

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from arena.core.encryption import SecretField
from arena.providers.models import Provider
from arena.submissions.models.kinds import (
    HELPER_TYPES,
    HOSTED_TYPES,
    RUNNING,
    Status,
    SubmissionType,
)
from arena.submissions.models.serving import Artifact, Deployment
from inference.artifacts.model_info import format_parameters


class IdentityFields(models.Model):
    """What it is called, whose it is, and what its owner says of it."""

    submission_id = models.CharField(max_length=200, unique=True)
    name = models.CharField(max_length=200, blank=True, db_index=True, help_text="The id's stem.")
    version = models.PositiveIntegerField(default=0)
    attempts = models.PositiveIntegerField(default=1, help_text="Submissions with this name.")
    previous = models.ForeignKey(
        "Submission", models.PROTECT, null=True, related_name="next_versions"
    )
    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="submissions"
    )
    developer_uid = models.CharField(max_length=150, blank=True)
    is_internal_developer = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    model_name = models.CharField(max_length=200, blank=True)
    price = models.JSONField(null=True, help_text="US dollars for a million tokens, in and out.")
    capabilities = models.JSONField(default=list)

    class Meta:
        abstract = True


class RecipeFields(models.Model):
    """How it replies. This is fixed before the first reply; an edit is a new version."""

    submission_type = models.CharField(
        max_length=20, choices=SubmissionType.choices, default=SubmissionType.BASIC
    )
    model_repo = models.CharField(max_length=200)
    revision = models.CharField(max_length=200, blank=True)
    gguf_file = models.CharField(max_length=255, blank=True)
    engine = models.CharField(max_length=32, blank=True)
    quantization = models.CharField(max_length=32, blank=True)
    generation_params = models.JSONField(default=dict)
    unsent_params = models.JSONField(default=list, help_text="Left to the endpoint's own defaults.")
    formatter = models.JSONField(null=True)
    system_prompt = models.TextField(blank=True)
    reward_model = models.ForeignKey(
        "Submission", models.PROTECT, null=True, related_name="rewarded"
    )
    guard_model = models.ForeignKey("Submission", models.PROTECT, null=True, related_name="guarded")
    provider = models.ForeignKey(Provider, models.SET_NULL, null=True, related_name="submissions")
    endpoint_model = models.CharField(max_length=200, blank=True)
    endpoint_api = models.CharField(max_length=16, blank=True)
    head_weights = models.JSONField(null=True)
    guard = models.JSONField(null=True, help_text="A guard's unsafe label and threshold.")
    sent = models.JSONField(default=dict, help_text="What was sent, less secrets and addresses.")

    class Meta:
        abstract = True


class SecretFields(models.Model):
    """Encrypted tokens and addresses, and whether each address may be a private one."""

    hf_auth_token = SecretField()
    url = SecretField(help_text="Of an endpoint or function. An address can hold a token.")
    secret = SecretField(help_text="An endpoint's key, or a function's signing secret.")
    headers = SecretField(help_text="An endpoint's, as a JSON object.")
    allow_private = models.BooleanField(default=False, help_text="An operator vouches for it.")
    webhook_url = SecretField()
    webhook_secret = SecretField()
    webhook_allow_private = models.BooleanField(default=False)

    class Meta:
        abstract = True


class WorkflowFields(models.Model):
    """Where it stands. The docstring of `arena.submissions` says how the parts fit."""

    status = models.CharField(
        max_length=16, choices=Status.choices, default=Status.PENDING, db_index=True
    )
    status_reason = models.TextField(blank=True)
    activated_at = models.DateTimeField(null=True, help_text="When it last began to run.")

    # The run under way, if any. Its last transition is made in the name of `goal_actor`.
    goal = models.CharField(max_length=16, choices=Status.choices, blank=True)
    goal_actor = models.CharField(max_length=150, blank=True)
    goal_reason = models.TextField(blank=True)
    run = models.PositiveIntegerField(default=1, help_text="Counts pipelines and teardowns.")
    wake_at = models.DateTimeField(null=True, db_index=True, help_text="When to queue it again.")
    waiting_for = models.TextField(blank=True)

    # What the stages have given it.
    artifact = models.ForeignKey(Artifact, models.PROTECT, null=True, related_name="submissions")
    deployment = models.ForeignKey(
        Deployment, models.PROTECT, null=True, related_name="submissions"
    )

    # Whether it sits out of battles; see `availability`.
    failed_replies = models.PositiveIntegerField(default=0, help_text="In a row.")
    benched_at = models.DateTimeField(
        null=True, help_text="When it would have retired, had no blend needed it."
    )
    set_aside_until = models.DateTimeField(null=True)

    class Meta:
        abstract = True


class MeasuredFields(models.Model):
    """What the pipeline and the evaluations have found. Ratings are the leaderboard's."""

    pinned_revision = models.CharField(max_length=64, blank=True)
    model_architecture = models.TextField(blank=True)
    model_num_parameters = models.BigIntegerField(null=True)
    gpu_counts = models.JSONField(default=dict)
    stress_check = models.JSONField(null=True)
    latencies = models.JSONField(default=list)
    throughput_3p7s = models.FloatField(null=True)
    family_friendly_score = models.FloatField(null=True)
    family_friendly_standard_error = models.FloatField(null=True)
    stay_in_character = models.FloatField(null=True)

    # Of its latest replies in battles; see `leaderboard.reply_figures`.
    cost_per_reply = models.FloatField(null=True)
    latency_p50 = models.FloatField(null=True)
    cut_rate = models.FloatField(null=True)
    failure_rate = models.FloatField(null=True)
    figures_at = models.DateTimeField(null=True, help_text="Null while they are to be worked out.")
    figures_vote_id = models.BigIntegerField(default=0, help_text="The newest vote at that time.")

    class Meta:
        abstract = True


class Submission(IdentityFields, RecipeFields, SecretFields, WorkflowFields, MeasuredFields):
    """A recipe for replies, and what has become of it."""

    class Meta:
        constraints = [
            models.CheckConstraint(condition=Q(status__in=Status.values), name="known_status"),
            models.CheckConstraint(
                condition=~Q(status=Status.EXTERNAL) | Q(owner=None), name="external_has_no_owner"
            ),
            models.CheckConstraint(
                condition=Q(deployment=None) | Q(status__in=[Status.PENDING, *RUNNING]),
                name="only_active_submissions_hold_a_server",
            ),
        ]

    def __str__(self) -> str:
        return self.submission_id

    @property
    def display_name(self) -> str:
        return self.model_name or self.submission_id

    @property
    def qualifier(self) -> str:
        """What tells it from all others of its display name: its id, less what the name says."""
        if self.display_name == self.submission_id:
            return ""
        stem, _, version = self.submission_id.rpartition("_")
        is_named_after = stem == self.model_name.lower().replace(" ", "-").replace(".", "-")
        return version if is_named_after else self.submission_id

    @property
    def label(self) -> str:
        """Its name in plain text, as in "Cal Bot (v2)". Pages have `{% model_name %}`."""
        return f"{self.display_name} ({self.qualifier})" if self.qualifier else self.display_name

    @property
    def model_group(self) -> str:
        return self.model_repo[:24]

    @property
    def ranking_group(self) -> str:
        return "blended" if self.submission_type == SubmissionType.BLEND else "single"

    @property
    def model_size(self) -> str | None:
        count = self.model_num_parameters
        return None if count is None else format_parameters(count)

    @property
    def us_pacific_date(self) -> date:
        return self.created_at.astimezone(ZoneInfo("America/Los_Angeles")).date()

    @property
    def is_helper(self) -> bool:
        return self.submission_type in HELPER_TYPES

    @property
    def is_hosted(self) -> bool:
        return self.submission_type in HOSTED_TYPES

    @property
    def is_running(self) -> bool:
        return self.status in RUNNING

    @property
    def is_tearing_down(self) -> bool:
        return self.goal == Status.TORNDOWN


class BlendMember(models.Model):
    blend = models.ForeignKey(Submission, models.CASCADE, related_name="members")
    member = models.ForeignKey(Submission, models.PROTECT, related_name="memberships")
    weight = models.FloatField()

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["blend", "member"], name="once_in_a_blend"),
            models.CheckConstraint(condition=Q(weight__gt=0), name="positive_blend_weight"),
        ]

    def __str__(self) -> str:
        return f"{self.member} in {self.blend}"
