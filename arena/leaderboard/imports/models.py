from django.db import models
from django.db.models import BigIntegerField, Min, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from arena.battles.models import Vote


class VoteImport(models.Model):
    """Files on their way into the votes. Once it is storing, it can only go forwards."""

    class State(models.TextChoices):
        RECEIVING = "receiving"
        WAITING = "waiting"
        CHECKING = "checking"
        STORING = "storing"
        DONE = "done"
        FAILED = "failed"

    name = models.CharField(max_length=255)
    created_by = models.CharField(max_length=150)
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)
    state = models.CharField(max_length=10, choices=State, default=State.RECEIVING)
    progress = models.FloatField(default=0, help_text="The share done of the present state.")
    attempts = models.PositiveIntegerField(default=0, help_text="At checking an upload.")
    error = models.TextField(blank=True)
    exclude_flagged = models.BooleanField(default=False)
    merge = models.BooleanField(default=False, help_text="It may name this arena's submissions.")
    text = models.BooleanField(default=False, help_text="It keeps the conversations.")
    voided_at = models.DateTimeField(null=True)
    changed_until = models.BigIntegerField(
        null=True, help_text="The last vote that a void or restore has reached, until it ends."
    )

    num_read = models.BigIntegerField(default=0)
    num_added = models.BigIntegerField(default=0)
    num_texts = models.BigIntegerField(default=0, help_text="Votes whose conversations it kept.")
    overlaps = models.JSONField(default=list, help_text="Void imports that held some of its votes.")
    skipped = models.JSONField(default=dict, help_text="Rows that are no votes, by reason.")
    flagged = models.JSONField(default=list, help_text="Voters who seem to rig, with evidence.")
    model_names = models.JSONField(default=list)
    after_vote = models.BigIntegerField(null=True, help_text="The last id before its own votes.")

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(
                fields=["state"], condition=models.Q(state="storing"), name="one_import_storing"
            )
        ]

    def __str__(self) -> str:
        return f"import {self.pk}"

    @property
    def is_finished(self) -> bool:
        return self.state in (self.State.DONE, self.State.FAILED)

    @property
    def num_known(self) -> int:
        """The votes that the arena already held."""
        return self.num_read - self.num_added if self.state == self.State.DONE else 0

    @property
    def overlap_note(self) -> str:
        if not self.overlaps:
            return ""
        earlier = " and ".join(f"import {key}" for key in self.overlaps)
        if self.num_added:
            return f"It takes the place of {earlier}, which had been voided."
        return f"They came with {earlier}, which had been voided."

    def vote_ids(self) -> range:
        """One import stores at a time, so the imported votes with these ids are its own."""
        if not self.num_added or self.after_vote is None:
            return range(0)
        later = VoteImport.objects.filter(after_vote__gt=self.after_vote)
        last = later.aggregate(last=Min("after_vote"))["last"]
        return range(self.after_vote + 1, last + 1 if last else BigIntegerField.MAX_BIGINT)

    def votes(self, *, after: int = 0) -> QuerySet[Vote]:
        ids = self.vote_ids()
        # Said this way, SQLite walks the range and not every imported vote.
        imported = Vote.objects.alias(live=Coalesce("battle", 0, output_field=BigIntegerField()))
        return imported.filter(live=0, id__gte=max(ids.start, after + 1), id__lt=ids.stop)


class ImportedFile(models.Model):
    """What a file's votes without a time or id said, so that it is known again in any order."""

    vote_import = models.ForeignKey(VoteImport, models.CASCADE, related_name="files")
    row_digests = models.BinaryField()
    last_key = models.CharField(max_length=64, blank=True)

    def __str__(self) -> str:
        return f"file {self.pk}"


class UploadPiece(models.Model):
    """Part of an uploaded file. The database is all that the web and the workers surely share."""

    vote_import = models.ForeignKey(VoteImport, models.CASCADE, related_name="pieces")
    data = models.BinaryField()

    def __str__(self) -> str:
        return f"piece {self.pk}"


class StagedBatch(models.Model):
    """Checked votes. The transaction that stores them deletes this row."""

    vote_import = models.ForeignKey(VoteImport, models.CASCADE, related_name="batches")
    data = models.BinaryField()

    def __str__(self) -> str:
        return f"batch {self.pk}"


def published_votes() -> QuerySet[Vote]:
    """All votes but those of an unfinished import.

    Only imported votes lack a battle, and one import stores at a time. So one id marks where its
    votes begin, and one small update publishes millions.
    """
    storing = VoteImport.objects.filter(state=VoteImport.State.STORING).values("after_vote")
    last = Coalesce(Subquery(storing[:1]), BigIntegerField.MAX_BIGINT)
    return Vote.objects.filter(Q(battle__isnull=False) | Q(id__lte=last))
