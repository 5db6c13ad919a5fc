"""What the workers report, for pages and probes that run in other processes."""

from django.db import models

from arena.submissions.models import Deployment


class Heartbeat(models.Model):
    """When a job last went from the scheduler, through the broker, to a worker of this queue."""

    queue = models.CharField(max_length=16, primary_key=True)
    seen_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.queue


class MemoryReading(models.Model):
    deployment = models.OneToOneField(
        Deployment, models.CASCADE, primary_key=True, related_name="memory"
    )
    resident_bytes = models.BigIntegerField()

    def __str__(self) -> str:
        return f"memory of {self.deployment}"
