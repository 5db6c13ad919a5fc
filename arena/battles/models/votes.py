from django.db import models
from django.utils import timezone

from arena.battles.models.conversations import Battle
from arena.battles.models.disputes import Dispute
from arena.battles.models.voters import Voter
from ratings.formats.style import Style

LONGEST_TOPIC = 20
STYLE_FIELDS = [f"{feature}_{side}" for side in "ab" for feature in Style._fields]


class Outcome(models.TextChoices):
    A = "a", "A is better"
    B = "b", "B is better"
    TIE = "tie", "Tie"
    BOTH_BAD = "both_bad", "Both are bad"


class Exclusion(models.TextChoices):
    """Why a vote does not count. An imported vote may bring a reason of its own."""

    LEAK = "leak", "A reply said which model wrote it."
    OWN_MODEL = "own_model", "The voter submitted one of the models."
    REPEATED_PROMPT = "repeated_prompt", "The voter has sent the same prompt too often today."
    REPEATED_PAIR = "repeated_pair", "This pair was drawn again, and already has its vote."
    FORFEITED = "forfeited", "A model forfeited this battle, and that is its result."
    FLAGGED = "flagged", "Votes by this voter or network lean on one model beyond chance."
    DISPUTED = "disputed", "An operator set aside the guests' votes that shifted a model's score."
    BANNED = "banned", "An operator banned the voter, or their network."
    VOIDED = "voided", "An operator voided this vote."
    IMPORT_VOIDED = "import_voided", "An operator voided the import that brought this vote."

    @classmethod
    def explain(cls, reason: str) -> str:
        """As a sentence. A reason that an import brought stands as it is."""
        return dict(cls.choices).get(reason, reason)


class Vote(models.Model):
    """Never deleted, and never edited but for its exclusion, language and topic."""

    key = models.CharField(max_length=64, unique=True)
    battle = models.OneToOneField(
        Battle, null=True, blank=True, on_delete=models.PROTECT, related_name="vote"
    )
    submission_a = models.ForeignKey(
        "submissions.Submission", on_delete=models.PROTECT, related_name="votes_as_a"
    )
    submission_b = models.ForeignKey(
        "submissions.Submission", on_delete=models.PROTECT, related_name="votes_as_b"
    )
    outcome = models.CharField(max_length=8, choices=Outcome)
    chance_a = models.FloatField(null=True, blank=True, help_text="A judge's soft preference.")
    voter = models.ForeignKey(
        Voter, null=True, blank=True, on_delete=models.PROTECT, related_name="votes"
    )
    source = models.ForeignKey(
        Voter,
        null=True,
        blank=True,
        on_delete=models.PROTECT,
        related_name="+",
        help_text="A guest's network. Empty if the voter is their own source.",
    )
    created_at = models.DateTimeField(default=timezone.now, null=True, blank=True, db_index=True)
    category = models.CharField(max_length=200, blank=True)
    tags = models.TextField(blank=True, default="", db_default="", help_text="Joined by commas.")
    # Workers fill these in. Null is "not looked at yet", and blank "could not be told".
    language = models.CharField(max_length=50, null=True, blank=True)  # noqa: DJ001
    topic = models.CharField(max_length=LONGEST_TOPIC, null=True, blank=True)  # noqa: DJ001
    is_forfeit = models.BooleanField(
        default=False, db_default=False, help_text="The loser failed to answer the voter's prompt."
    )
    prompt = models.CharField(
        max_length=32, blank=True, default="", help_text="A hash that a prompt's votes share."
    )

    tokens_a = models.IntegerField(null=True, blank=True)
    headers_a = models.IntegerField(null=True, blank=True)
    lists_a = models.IntegerField(null=True, blank=True)
    bold_a = models.IntegerField(null=True, blank=True)
    tokens_b = models.IntegerField(null=True, blank=True)
    headers_b = models.IntegerField(null=True, blank=True)
    lists_b = models.IntegerField(null=True, blank=True)
    bold_b = models.IntegerField(null=True, blank=True)

    excluded_reason = models.CharField(max_length=200, blank=True, help_text="Empty if it counts.")
    original_reason = models.CharField(
        max_length=200, blank=True, help_text="The reason that no operator's action can lift."
    )
    voided = models.BooleanField(default=False)
    set_aside_by = models.ForeignKey(
        Dispute, null=True, blank=True, on_delete=models.PROTECT, related_name="+", db_index=False
    )

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=~models.Q(submission_a=models.F("submission_b")),
                name="vote_on_two_models",
            ),
            models.CheckConstraint(
                condition=models.Q(outcome__in=Outcome.values), name="vote_has_an_outcome"
            ),
        ]
        indexes = [
            models.Index(
                fields=["id"],
                condition=models.Q(language__isnull=True, battle__isnull=False),
                name="votes_without_language",
            )
        ]

    def __str__(self) -> str:
        return f"vote {self.pk}"

    @property
    def counted(self) -> bool:
        return not self.excluded_reason

    @property
    def explanation(self) -> str:
        return Exclusion.explain(self.excluded_reason)


class ImportedText(models.Model):
    """Both sides of an imported vote, as lists of `role` and `content`. Retention deletes it."""

    vote = models.OneToOneField(
        Vote, primary_key=True, on_delete=models.PROTECT, related_name="imported_text"
    )
    conversation_a = models.JSONField()
    conversation_b = models.JSONField()
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return f"text of vote {self.pk}"


class VoteChange(models.Model):
    """The leaderboard's inbox, written in the transaction that adds or excludes a vote.

    A row with no vote stands for a change to many: read them all again.
    """

    vote = models.ForeignKey(
        Vote, null=True, blank=True, on_delete=models.PROTECT, related_name="+", db_index=False
    )

    def __str__(self) -> str:
        return f"change {self.pk}"


def style_columns(*, a: Style | None, b: Style | None) -> dict[str, int]:
    """Both sides' counts, under the names of a vote's fields."""
    return {
        f"{feature}_{side}": count
        for side, style in (("a", a), ("b", b))
        if style is not None
        for feature, count in style._asdict().items()
    }
