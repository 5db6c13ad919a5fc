from django.db import models
from django.utils import timezone


class Failure(models.Model):
    """A reply that a model was asked for and did not give. It holds no text and no voter."""

    class Cause(models.TextChoices):
        PROMPT = "prompt", "It answered a control question, so the prompt beat it."
        OUTAGE = "outage", "It answered no control question either."
        BUSY = "busy", "Its provider was overloaded, or limited its rate."
        TOO_LONG = "too_long", "The message did not fit, so it should not have been paired."

    submission = models.ForeignKey(
        "submissions.Submission", on_delete=models.PROTECT, related_name="failures"
    )
    cause = models.CharField(max_length=10, choices=Cause)
    prompt_tokens = models.PositiveIntegerField(help_text="Estimated, without the older history.")
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return f"failure {self.pk}"
