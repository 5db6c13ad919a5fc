import uuid

from django.db import models


class StoredPairWeights(models.Model):
    """What one more vote on each pair is worth, as of the latest ratings. There is one row."""

    version = models.UUIDField(default=uuid.uuid4)
    data = models.BinaryField()

    class Meta:
        verbose_name_plural = "pair weights"
        constraints = [
            models.CheckConstraint(condition=models.Q(id=1), name="one_set_of_pair_weights")
        ]

    def __str__(self) -> str:
        return str(self.version)
