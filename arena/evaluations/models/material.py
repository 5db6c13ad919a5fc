"""Prompts and stored outputs. A set never changes: other content is the next version."""

from collections.abc import Sequence

from django.db import models
from django.utils import timezone

from inference.chat.request import ChatRequest
from inference.prompts.personas import Persona


class VersionedSet(models.Model):
    name = models.CharField(max_length=60)
    version = models.PositiveIntegerField()
    digest = models.CharField(max_length=64)
    size = models.PositiveIntegerField()
    public = models.BooleanField(default=False, help_text="Whether visitors may read its text.")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True
        ordering = ["name", "-version"]
        constraints = [
            models.UniqueConstraint(fields=["name", "version"], name="one_%(class)s_per_version"),
            models.UniqueConstraint(fields=["name", "digest"], name="one_%(class)s_per_content"),
        ]

    def __str__(self) -> str:
        return f"{self.name} v{self.version}"


class ListedSets(models.Manager["PromptSet"]):
    def get_queryset(self) -> models.QuerySet["PromptSet"]:
        return super().get_queryset().filter(listed=True)


class PromptSet(VersionedSet):
    has_personas = models.BooleanField(help_text="Every prompt has one.")
    listed = models.BooleanField(default=True, help_text="False for one that is a study's own.")

    objects = ListedSets()
    with_unlisted = models.Manager["PromptSet"]()


class Prompt(models.Model):
    prompt_set = models.ForeignKey(PromptSet, models.CASCADE, related_name="prompts")
    turns = models.JSONField(help_text="The user's messages.")
    persona = models.TextField(blank=True)
    bot_name = models.CharField(max_length=200, blank=True)
    category = models.CharField(max_length=200, blank=True)
    key = models.CharField(max_length=64, help_text="Finds the stored output for its first turn.")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.turns[0][:80]

    def chat(self, replies: Sequence[str]) -> ChatRequest:
        """The turns that these replies answer, and the replies."""
        chat = Persona(memory=self.persona, bot_name=self.bot_name or Persona.bot_name).request()
        for turn, reply in zip(self.turns, replies, strict=False):
            chat = chat.then("user", turn).then("assistant", reply)
        return chat


class OutputSet(VersionedSet):
    """One model's replies from elsewhere, to serve as a baseline."""

    generator = models.CharField(max_length=200, blank=True)


class Output(models.Model):
    output_set = models.ForeignKey(OutputSet, models.CASCADE, related_name="outputs")
    key = models.CharField(max_length=64)
    text = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["output_set", "key"], name="one_output_per_instruction")
        ]

    def __str__(self) -> str:
        return self.text[:80]
