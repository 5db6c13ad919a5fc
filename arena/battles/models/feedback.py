from django.db import models
from django.utils import timezone

from arena.battles.models.conversations import Side, Turn
from arena.battles.models.votes import Vote


class Comment(models.Model):
    vote = models.OneToOneField(Vote, on_delete=models.CASCADE, related_name="comment")
    text = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"comment {self.pk}"


class Report(models.Model):
    """A voter's complaint about one reply. It goes when the reply's text goes."""

    turn = models.ForeignKey(Turn, on_delete=models.CASCADE, related_name="reports")
    side = models.CharField(max_length=1, choices=Side)
    submission = models.ForeignKey(
        "submissions.Submission", on_delete=models.PROTECT, related_name="reports"
    )
    reason = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    resolved_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["-id"]
        constraints = [models.UniqueConstraint(fields=["turn", "side"], name="one_report_a_reply")]

    def __str__(self) -> str:
        return f"report {self.pk}"

    @property
    def reply_text(self) -> str:
        return self.turn.reply(self.side).text
