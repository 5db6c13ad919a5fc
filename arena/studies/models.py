"""A study keeps its own votes, so nothing here reaches the leaderboard or retirement."""

import secrets

from django.conf import settings
from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from arena.evaluations.models import Judge, Prompt, PromptSet, Run
from arena.submissions.models import Submission


def new_code() -> str:
    return secrets.token_urlsafe(18)


class State(models.TextChoices):
    PREPARING = "preparing"
    OPEN = "open"
    CLOSED = "closed"


class Winner(models.TextChoices):
    A = "a", "A is better"
    B = "b", "B is better"
    TIE = "tie", "Tie"
    BOTH_BAD = "both_bad", "Both are bad"
    SKIP = "skip", "Skip"


class Study(models.Model):
    name = models.CharField(max_length=200)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="studies")
    prompt_set = models.ForeignKey(PromptSet, models.PROTECT, related_name="+")
    question = models.CharField(max_length=500, blank=True)
    reasons = models.JSONField(default=list, help_text="What a voter may tick.")
    votes_per_pair = models.PositiveIntegerField(null=True, help_text="Null: one from each voter.")
    judge = models.ForeignKey(Judge, models.PROTECT, null=True, related_name="+")
    rubric = models.TextField(blank=True)
    judge_run = models.OneToOneField(Run, models.SET_NULL, null=True, related_name="+")
    state = models.CharField(max_length=16, choices=State.choices, default=State.PREPARING)
    code = models.CharField(max_length=32, unique=True, default=new_code)
    grid = models.BinaryField(help_text="Packed: which answers exist, failed or are the same.")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-id"]
        verbose_name_plural = "studies"

    def __str__(self) -> str:
        # The audit log outlives a study, so it gets no text of one.
        return f"study {self.pk}"

    @property
    def asks(self) -> str:
        return self.question or "Which reply is better?"


class Candidate(models.Model):
    """One of a study's models: a submission, or stored outputs. `place` counts from 0."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="candidates")
    place = models.PositiveIntegerField()
    name = models.CharField(max_length=200)
    submission = models.ForeignKey(Submission, models.PROTECT, null=True, related_name="+")
    run = models.OneToOneField(Run, models.SET_NULL, null=True, related_name="+")

    class Meta:
        ordering = ["place"]
        constraints = [
            models.UniqueConstraint(fields=["study", "place"], name="one_candidate_per_place"),
            models.UniqueConstraint(fields=["study", "name"], name="one_candidate_per_name"),
        ]

    def __str__(self) -> str:
        return self.name


class Answer(models.Model):
    """A model's replies to one prompt, or why it has none. `row` is the prompt's place, from 0."""

    candidate = models.ForeignKey(Candidate, models.CASCADE, related_name="answers")
    prompt = models.ForeignKey(Prompt, models.PROTECT, related_name="+")
    row = models.PositiveIntegerField()
    texts = models.JSONField(help_text="One for each turn.")
    length = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["candidate", "row"], name="one_answer_to_a_prompt")
        ]

    def __str__(self) -> str:
        return f"answer {self.pk}"


class Invitation(models.Model):
    """One voter of a study, and their link."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="invitations")
    name = models.CharField(max_length=200)
    code = models.CharField(max_length=32, unique=True, default=new_code)
    withdrawn_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["study", "name"], name="one_invitation_per_name")
        ]

    def __str__(self) -> str:
        return f"invitation {self.pk}"


class Task(models.Model):
    """A pair that a voter was given, and their vote. `a` and `b` are places, as shown."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="tasks")
    voter = models.ForeignKey(Invitation, models.CASCADE, related_name="tasks")
    row = models.PositiveIntegerField()
    a = models.PositiveIntegerField()
    b = models.PositiveIntegerField()
    created_at = models.DateTimeField(default=timezone.now)
    winner = models.CharField(max_length=8, choices=Winner.choices, blank=True)
    comment = models.TextField(blank=True)
    reasons = models.JSONField(default=list)
    voted_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            # The sum and the product name a pair in either order.
            models.UniqueConstraint(
                "voter", "row", F("a") + F("b"), F("a") * F("b"), name="no_pair_twice"
            ),
            models.UniqueConstraint(
                fields=["voter"], condition=Q(winner=""), name="one_open_task_per_voter"
            ),
        ]

    def __str__(self) -> str:
        return f"task {self.pk}"
