from typing import Any, cast

from django import forms
from django.db.models import Q

from arena.core.errors import InvalidInput, describe_faults
from arena.core.web.forms import EditForm
from arena.core.web.wording import in_page_words, labels_of
from arena.evaluations.configuration import CHAT_TYPES, ROLES, choice_faults
from arena.evaluations.models import MAX_SAMPLE_SIZE, Kind, OutputSet, PromptSet, Setup
from arena.evaluations.sets.library import MAX_UPLOAD_BYTES
from arena.submissions.models import ACTIVE, RUNNING, Submission


class _RowField(forms.ModelChoiceField):
    def label_from_instance(self, obj: Any) -> str:
        return obj.label if isinstance(obj, Submission) else str(obj)


def _choice(rows: Any, empty: str, **options: Any) -> forms.ModelChoiceField:
    return _RowField(rows.all(), required=False, empty_label=empty, **options)


def _size(label: str) -> forms.IntegerField:
    return forms.IntegerField(label=label, min_value=1, max_value=MAX_SAMPLE_SIZE)


class ServiceForm(forms.Form):
    def show(self, refusal: InvalidInput) -> None:
        for name, faults in refusal.faults.items():
            if name not in self.errors:
                lines = [
                    in_page_words(each, labels_of(self.fields)) for each in describe_faults(faults)
                ]
                self.add_error(name if name in self.fields else None, " ".join(lines))


class SetupForm(EditForm, ServiceForm):
    linked = [("judge", "base_url", "model", "api_key"), ("baseline", "baseline_outputs")]

    judge = _choice(Submission.objects, "None", label="Judge: a submission")
    base_url = forms.CharField(
        label="Or an OpenAI-compatible endpoint",
        required=False,
        help_text="What comes before /chat/completions.",
    )
    model = forms.CharField(label="Its model", required=False, max_length=200)
    api_key = forms.CharField(
        label="Its key",
        required=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="Stored encrypted. Leave it empty to keep the stored one.",
    )
    baseline = _choice(Submission.objects, "None", label="Baseline: a submission")
    baseline_outputs = _choice(OutputSet.objects, "None", label="Or stored outputs")
    safety_model = _choice(
        Submission.objects, "None", label="Safety classifier", help_text="A guard submission."
    )
    win_rate_prompts = _choice(PromptSet.objects, "Built in")
    safety_prompts = _choice(PromptSet.objects, "Built in")
    character_prompts = _choice(PromptSet.objects.filter(has_personas=True), "Built in")
    win_rate_sample_size = _size("Most prompts for the win rate")
    safety_sample_size = _size("Most prompts for safety")
    character_sample_size = _size("Most chats for character")
    agreement_sample_size = _size("Most votes for agreement")

    def __init__(self, setup: Setup, data: Any = None) -> None:
        initial = {name: getattr(setup, name, None) for name in self.base_fields}
        if judge := setup.judge:
            initial |= {"judge": judge.submission, "model": judge.model}
            initial["base_url"] = judge.address
        super().__init__(data, initial=initial)
        self.setup = setup
        for name, kinds in ROLES.items():
            held = Q(pk=getattr(initial[name], "pk", 0))
            rows = Submission.objects.filter(Q(status__in=ACTIVE, submission_type__in=kinds) | held)
            cast(forms.ModelChoiceField, self.fields[name]).queryset = rows.order_by("name", "pk")

    def clean(self) -> None:
        """Asks for the service's faults too, so that all are named at once."""
        super().clean()
        changes = self.changes()
        faults = dict(choice_faults(self.setup, changes))
        if (endpoint := changes.get("judge_endpoint")) and "model" not in endpoint:
            faults["model"] = "Name the model that the endpoint serves."
        self.show(InvalidInput(faults))

    def show(self, refusal: InvalidInput) -> None:
        """Here each part of the endpoint is a field of its own."""
        faults = dict(refusal.faults)
        if endpoint := faults.pop("judge_endpoint", None):
            faults |= endpoint if isinstance(endpoint, dict) else {"base_url": endpoint}
        super().show(InvalidInput(faults))

    def changes(self) -> dict[str, Any]:
        changes = self.edits()
        if "judge" not in changes:
            return changes
        endpoint = {name: changes.pop(name, "") for name in ("base_url", "model", "api_key")}
        filled = {name: value for name, value in endpoint.items() if value}
        return changes | {"judge_endpoint": filled if endpoint["base_url"] else None}


class UploadForm(ServiceForm):
    holds = forms.ChoiceField(
        label="The file holds", choices=[("prompts", "Prompts"), ("outputs", "Stored outputs")]
    )
    file = forms.FileField(
        help_text=f"CSV, .xlsx, JSON or JSON Lines, up to {MAX_UPLOAD_BYTES >> 20} MiB. "
        "AlpacaEval's, MT-bench's and Arena-Hard's files load as they are.",
        widget=forms.FileInput({"data-max-bytes": MAX_UPLOAD_BYTES}),
    )
    name = forms.CharField(required=False, help_text="A name used before gets a new version.")
    public = forms.BooleanField(label="Let visitors read its text", required=False)


class RunForm(ServiceForm):
    kind = forms.ChoiceField(label="Measure", choices=Kind.choices)
    submission = _choice(
        Submission.objects.filter(status__in=RUNNING, submission_type__in=CHAT_TYPES),
        "None (for agreement)",
    )
    prompt_set = _choice(PromptSet.objects, "As in the settings")
