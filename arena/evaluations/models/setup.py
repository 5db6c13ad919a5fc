from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q

from arena.battles.models import Vote, Voter
from arena.core.encryption import SecretField, UnreadableSecret
from arena.evaluations.models.material import OutputSet, PromptSet
from arena.submissions.models import Submission

MAX_SAMPLE_SIZE = 10_000
_SAMPLE_SIZE = [MinValueValidator(1), MaxValueValidator(MAX_SAMPLE_SIZE)]


class Judge(models.Model):
    """A submission or an endpoint. Only an endpoint's key may change, so verdicts stay true."""

    identity = models.CharField(max_length=64, unique=True)
    submission = models.ForeignKey(Submission, models.PROTECT, null=True, related_name="+")
    model = models.CharField(max_length=200, blank=True)
    base_url = SecretField()
    api_key = SecretField()

    def __str__(self) -> str:
        return describe_scorer(self.submission) if self.submission else self.model

    @property
    def address(self) -> str:
        """For operators only. Empty if the secret key has changed, so that it can be set anew."""
        try:
            return self.base_url.reveal()
        except UnreadableSecret:
            return ""

    @property
    def is_reward_model(self) -> bool:
        return self.submission is not None and self.submission.is_helper

    def readable_votes(self) -> models.QuerySet[Vote]:
        """Live ones. A developer's model is sent none of a product's, as its owner may read it."""
        votes = Vote.objects.filter(battle__isnull=False)
        is_a_developers = self.submission and not self.submission.is_internal_developer
        return votes.exclude(voter__kind=Voter.Kind.PRODUCT) if is_a_developers else votes


def describe_scorer(submission: Submission) -> str:
    """A display name alone could pass a stand-in off as something else."""
    return f"{submission.display_name} ({submission.model_repo})"


class Setup(models.Model):
    """How every submission is measured. There is one row. No prompt set means the built-in one."""

    judge = models.ForeignKey(Judge, models.PROTECT, null=True, related_name="+")
    baseline = models.ForeignKey(Submission, models.PROTECT, null=True, related_name="+")
    baseline_outputs = models.ForeignKey(OutputSet, models.PROTECT, null=True, related_name="+")
    safety_model = models.ForeignKey(Submission, models.PROTECT, null=True, related_name="+")
    win_rate_prompts = models.ForeignKey(PromptSet, models.PROTECT, null=True, related_name="+")
    safety_prompts = models.ForeignKey(PromptSet, models.PROTECT, null=True, related_name="+")
    character_prompts = models.ForeignKey(PromptSet, models.PROTECT, null=True, related_name="+")
    win_rate_sample_size = models.PositiveIntegerField(default=1000, validators=_SAMPLE_SIZE)
    safety_sample_size = models.PositiveIntegerField(default=1000, validators=_SAMPLE_SIZE)
    character_sample_size = models.PositiveIntegerField(default=100, validators=_SAMPLE_SIZE)
    agreement_sample_size = models.PositiveIntegerField(default=200, validators=_SAMPLE_SIZE)

    class Meta:
        constraints = [
            models.CheckConstraint(condition=Q(id=1), name="one_evaluation_setup"),
            models.CheckConstraint(
                condition=Q(baseline=None) | Q(baseline_outputs=None), name="one_baseline"
            ),
        ]

    def __str__(self) -> str:
        return "Evaluation settings"
