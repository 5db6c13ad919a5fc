from typing import Any

from django import forms

from arena.core.errors import InvalidInput
from arena.leaderboard.slices.forms import SliceForm
from arena.training.models import Kind
from arena.training.starting import dpo_bases
from arena.training.votes import TRAINING_FILTERS
from inference.training.job import Options

OPTIONS = ("epochs", "learning_rate", "max_tokens")
SMALL_BASE = "cross-encoder/ms-marco-MiniLM-L6-v2"


class StartForm(SliceForm):
    """The page has one for each kind."""

    base_model = forms.CharField(
        label="Base",
        max_length=200,
        initial=SMALL_BASE,
        help_text="A hub repo, a folder or a submission's id. This one trains on a processor.",
    )
    model = forms.CharField(
        required=False, max_length=200, help_text="Only the battles of this submission id."
    )
    epochs = forms.IntegerField(required=False)
    learning_rate = forms.FloatField(required=False)
    max_tokens = forms.IntegerField(
        label="Tokens read of each chat",
        required=False,
        widget=forms.NumberInput({"placeholder": Options().max_tokens}),
    )

    def __init__(self, data: Any, kind: str) -> None:
        super().__init__(data, prefix=kind)
        self.kind = kind
        self.bases = dpo_bases() if kind == Kind.DPO else []
        if kind == Kind.DPO:
            field = self.fields["base_model"]
            field.widget = forms.Select(choices=[(row, row.label) for row in self.bases])
            field.help_text = "A running model whose weights are in the arena."

    def filters(self) -> list[forms.BoundField]:
        return [self[name] for name in TRAINING_FILTERS]

    def options(self) -> list[forms.BoundField]:
        return [self[name] for name in OPTIONS]

    def has_faulty_filter(self) -> bool:
        return any(field.errors for field in self.filters())

    def has_faulty_option(self) -> bool:
        return any(field.errors for field in self.options())

    def request(self) -> dict[str, Any]:
        """The arguments of `start_training`. Filters stay as they were typed."""
        return {
            "kind": self.kind,
            "base_model": self.cleaned_data["base_model"],
            "filters": {field.name: (field.data or "").strip() for field in self.filters()},
            "options": {name: self.cleaned_data[name] for name in OPTIONS},
        }

    def show_faults(self, refusal: InvalidInput) -> None:
        for name, faults in refusal.faults.items():
            for field, messages in faults.items() if isinstance(faults, dict) else [(name, faults)]:
                self.add_error(field, messages)
