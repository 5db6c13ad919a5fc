from django.db import models
from django.utils import timezone


class Dispute(models.Model):
    """A model whose votes changed their tune. Decisions that rest on them wait for an operator."""

    class State(models.TextChoices):
        OPEN = "open"
        SET_ASIDE = "set_aside", "Votes set aside"
        DISMISSED = "dismissed"
        LAPSED = "lapsed", "No longer in doubt"

    submission = models.ForeignKey(
        "submissions.Submission", on_delete=models.PROTECT, related_name="disputes"
    )
    state = models.CharField(max_length=10, choices=State, default=State.OPEN)
    reason = models.TextField()
    elo = models.FloatField(help_text="The size of the shift. It is negative for a fall.")
    first_vote = models.BigIntegerField(help_text="The id of the first vote after the shift.")
    last_vote = models.BigIntegerField(
        null=True, blank=True, help_text="The id of the newest vote when an operator settled it."
    )
    holds = models.JSONField(
        default=list, blank=True, help_text="The ids of the submissions whose retirement waits."
    )
    created_at = models.DateTimeField(default=timezone.now)
    settled_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["submission"], condition=models.Q(state="open"), name="one_open_dispute"
            )
        ]

    def __str__(self) -> str:
        return f"dispute {self.pk}"

    @property
    def is_open(self) -> bool:
        return self.state == self.State.OPEN

    @property
    def is_settled(self) -> bool:
        return self.state in (self.State.SET_ASIDE, self.State.DISMISSED)
