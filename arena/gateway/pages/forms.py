from typing import Any

from django import forms

from arena.core.errors import InvalidInput
from arena.core.web.forms import EditForm
from arena.gateway.models import Key


class LimitFields(forms.Form):
    rate = forms.CharField(required=False, help_text="Such as 600/minute. Blank is no limit.")
    budget_usd = forms.FloatField(
        label="Budget in US dollars", required=False, help_text="In all. Blank is no limit."
    )
    models = forms.CharField(
        required=False, help_text="Submission ids, with spaces. Blank is every approved model."
    )

    def clean_rate(self) -> str | None:
        return self.cleaned_data["rate"] or None

    def clean_models(self) -> list[str] | None:
        return self.cleaned_data["models"].replace(",", " ").split() or None

    def show_faults(self, refusal: InvalidInput) -> None:
        for name, faults in refusal.faults.items():
            self.add_error(name, faults)


class NewKeyForm(LimitFields):
    field_order = ["name"]
    name = forms.CharField(label="Product", help_text="Keys of one name share their users.")


class LimitsForm(EditForm, LimitFields):
    def __init__(self, data: Any, key: Key) -> None:
        models = " ".join(key.submission_ids or ())
        initial = {"rate": key.rate, "budget_usd": key.budget_usd, "models": models}
        super().__init__(data, initial=initial)
