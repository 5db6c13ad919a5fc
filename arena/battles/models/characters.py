from django.db import models
from django.utils import timezone


class Character(models.Model):
    """A persona that both sides of a battle play."""

    slug = models.SlugField(max_length=60, unique=True)
    name = models.CharField(max_length=100)
    description = models.TextField(blank=True, help_text="Shown to voters.")
    memory = models.TextField(blank=True, help_text="What the models are told about it.")
    example_dialogue = models.TextField(blank=True)
    first_message = models.TextField(blank=True)
    category = models.CharField(max_length=50, blank=True)
    credit = models.CharField(max_length=100, blank=True, default="", help_text="Who wrote it.")
    enabled = models.BooleanField(default=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["name", "id"]

    def __str__(self) -> str:
        return self.name
