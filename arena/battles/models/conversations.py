import uuid
from typing import Self

from django.db import models
from django.utils import timezone

from arena.battles.models.characters import Character
from arena.battles.models.voters import Voter


class Side(models.TextChoices):
    A = "a"
    B = "b"


class Conversation(models.Model):
    """What a voter sees as one chat. Its row outlives its text."""

    class Mode(models.TextChoices):
        COMPARE = "compare", "Side by side"
        PICK = "pick", "Pick and continue"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    voter = models.ForeignKey(Voter, on_delete=models.PROTECT, related_name="conversations")
    source = models.ForeignKey(
        Voter,
        null=True,
        blank=True,
        on_delete=models.PROTECT,
        related_name="+",
        db_index=False,
        help_text="A guest's network. Empty if the voter is their own source.",
    )
    mode = models.CharField(max_length=8, choices=Mode, default=Mode.COMPARE)
    character = models.ForeignKey(
        Character, null=True, blank=True, on_delete=models.SET_NULL, related_name="conversations"
    )
    category = models.CharField(max_length=50, blank=True)
    tags = models.TextField(blank=True, default="", help_text="The caller's, joined by commas.")
    # As they were when it began, whatever happens to the character afterwards.
    system_text = models.TextField(blank=True)
    persona = models.JSONField(default=dict, blank=True)
    greeting = models.TextField(blank=True)
    history = models.JSONField(
        default=list, blank=True, help_text="The caller's chat before the first turn, as messages."
    )
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    ended_at = models.DateTimeField(
        null=True, blank=True, help_text="When the models behind its picks were revealed."
    )
    erased_at = models.DateTimeField(null=True, blank=True, help_text="When its text was deleted.")

    def __str__(self) -> str:
        return str(self.id)

    @property
    def reveals_votes(self) -> bool:
        """Whether its voter may know the models of the battles that they voted on."""
        return self.mode == self.Mode.COMPARE or self.ended_at is not None


class Battle(models.Model):
    """One pair of models in a conversation, up to one vote."""

    conversation = models.ForeignKey(Conversation, on_delete=models.PROTECT, related_name="battles")
    submission_a = models.ForeignKey(
        "submissions.Submission", on_delete=models.PROTECT, related_name="battles_as_a"
    )
    submission_b = models.ForeignKey(
        "submissions.Submission", on_delete=models.PROTECT, related_name="battles_as_b"
    )
    source = models.ForeignKey(
        Voter,
        null=True,
        blank=True,
        on_delete=models.PROTECT,
        related_name="+",
        db_index=False,
        help_text="The network whose skips it counts against.",
    )
    probability = models.FloatField(help_text="The chance that this pair had of being drawn.")
    draw = models.UUIDField(
        default=uuid.uuid4, help_text="Shared with the battles that drew this pair again."
    )
    redrawn = models.BooleanField(default=False, help_text="Another battle shares its draw.")
    waived = models.BooleanField(default=False, help_text="Leaving it spends no skip.")
    created_at = models.DateTimeField(default=timezone.now)
    replying_until = models.DateTimeField(
        null=True, blank=True, help_text="Renewed while a turn runs; lapses if its process dies."
    )
    # What the vote needs from the turns, so that it does not have to read them.
    complete_turns = models.PositiveIntegerField(default=0)
    style = models.JSONField(default=dict, blank=True)
    prompt_digest = models.CharField(max_length=32, blank=True)
    is_repeat = models.BooleanField(default=False, help_text="Its prompt is past the allowance.")
    excluded_reason = models.CharField(max_length=20, blank=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.CheckConstraint(
                condition=~models.Q(submission_a=models.F("submission_b")),
                name="battle_of_two_models",
            )
        ]
        indexes = [
            models.Index(
                fields=["replying_until"],
                condition=models.Q(replying_until__isnull=False),
                name="live_battles",
            ),
            models.Index(
                fields=["source", "id"],
                condition=models.Q(source__isnull=False),
                name="battles_by_source",
            ),
            models.Index(fields=["draw"], condition=models.Q(redrawn=True), name="redrawn_battles"),
        ]

    def __str__(self) -> str:
        return f"battle {self.pk}"

    def of_same_draw(self) -> "models.QuerySet[Battle]":
        """This one and all that drew its pair again, for any voter."""
        return Battle.objects.filter(models.Q(pk=self.pk) | models.Q(draw=self.draw, redrawn=True))


class TurnQuerySet(models.QuerySet["Turn"]):
    def with_replies(self) -> Self:
        """`Turn.reply` then needs no query. Reasoning is long and seldom read, so it is left."""
        return self.prefetch_related(models.Prefetch("replies", Reply.objects.defer("reasoning")))


class Turn(models.Model):
    """A message to both sides. Only a complete turn has replies."""

    class State(models.TextChoices):
        REPLYING = "replying"
        COMPLETE = "complete"
        FAILED = "failed"
        TIMED_OUT = "timed_out"
        TOO_LONG = "too_long"
        STOPPED = "stopped"

    battle = models.ForeignKey(Battle, on_delete=models.CASCADE, related_name="turns")
    state = models.CharField(max_length=10, choices=State, default=State.REPLYING)
    prompt = models.TextField()
    dropped_history = models.BooleanField(
        default=False, help_text="A model had no room for the oldest messages."
    )
    created_at = models.DateTimeField(default=timezone.now)

    objects = TurnQuerySet.as_manager()

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["battle"], condition=models.Q(state="replying"), name="one_turn_at_a_time"
            )
        ]

    def __str__(self) -> str:
        return f"turn {self.pk}"

    def reply(self, side: str) -> "Reply":
        """An empty one, unless the turn is complete."""
        return next((each for each in self.replies.all() if each.side == side), None) or Reply()


class Reply(models.Model):
    """One side's answer. Erasure takes its turn, text and reasoning, and leaves the figures."""

    class FinishReason(models.TextChoices):
        STOP = "stop"
        LENGTH = "length"
        TOOL_CALLS = "tool_calls"

    turn = models.ForeignKey(
        Turn, null=True, on_delete=models.SET_NULL, related_name="replies", db_index=False
    )
    side = models.CharField(max_length=1, choices=Side)
    submission = models.ForeignKey(
        "submissions.Submission", on_delete=models.PROTECT, related_name="battle_replies"
    )
    member = models.ForeignKey(
        "submissions.Submission",
        null=True,
        blank=True,
        on_delete=models.PROTECT,
        related_name="+",
        help_text="The member that wrote it, if the submission is a blend.",
    )
    text = models.TextField(blank=True)
    reasoning = models.TextField(blank=True)
    finish_reason = models.CharField(max_length=20, choices=FinishReason, blank=True)
    input_tokens = models.PositiveBigIntegerField(null=True, blank=True)
    output_tokens = models.PositiveBigIntegerField(null=True, blank=True)
    cost_usd = models.FloatField(null=True, blank=True, help_text="As the provider reported it.")
    first_token_seconds = models.FloatField(null=True, blank=True)
    total_seconds = models.FloatField(null=True, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name_plural = "replies"
        constraints = [
            models.UniqueConstraint(fields=["turn", "side"], name="one_reply_a_side"),
            models.CheckConstraint(
                condition=models.Q(turn__isnull=False) | models.Q(text="", reasoning=""),
                name="no_text_without_its_turn",
            ),
        ]

    def __str__(self) -> str:
        return f"reply {self.pk}"
