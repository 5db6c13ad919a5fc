from typing import Any

from django import forms

from arena.accounts.models import User
from arena.evaluations.configuration import JUDGE_TYPES
from arena.evaluations.models import OutputSet, PromptSet
from arena.evaluations.pages.forms import ServiceForm
from arena.evaluations.running.plans import current_setup
from arena.evaluations.sets.library import all_prompt_sets
from arena.studies.making import creation
from arena.studies.models import Study, Winner
from arena.studies.voting import MAX_COMMENT_CHARACTERS
from arena.submissions.models import ACTIVE, HELPER_TYPES, Submission
from ratings.compare import DEFAULT_MARGIN


class FilesInput(forms.FileInput):
    allow_multiple_selected = True


class FilesField(forms.FileField):
    widget = FilesInput

    def clean(self, data: Any, initial: Any = None) -> list[Any]:
        return [forms.FileField.clean(self, each, initial) for each in data or ()]


class SubmissionsField(forms.ModelMultipleChoiceField):
    def label_from_instance(self, obj: Submission) -> str:
        return obj.label


class CommentField(forms.CharField):
    def to_python(self, value: Any) -> str:
        """A browser counts a line's end as one character, and sends two."""
        return (super().to_python(value) or "").replace("\r\n", "\n")


class StudyForm(ServiceForm):
    name = forms.CharField(max_length=200, help_text="Voters see it, so name no model.")
    question = forms.CharField(
        max_length=500,
        required=False,
        widget=forms.TextInput(attrs={"placeholder": "Which reply is better?"}),
    )
    outputs = FilesField(
        label="Files of outputs",
        required=False,
        help_text="One file for each model, with the columns prompt and output. A file's name is "
        "its model's, unless it has a column called model. CSV, .xlsx, JSON or JSON Lines.",
    )
    submissions = SubmissionsField(
        Submission.objects.none(),
        label="Models in the arena",
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )
    output_sets = forms.ModelMultipleChoiceField(
        OutputSet.objects.none(),
        label="Stored outputs",
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )
    prompts = forms.FileField(
        label="File of prompts",
        required=False,
        help_text="It needs a column called prompt, and may have a category. Without it, the "
        "prompts are those of the first file of outputs.",
    )
    prompt_set = forms.ModelChoiceField(
        PromptSet.objects.none(), label="Or a stored set", required=False, empty_label="None"
    )
    partial = forms.BooleanField(
        label="Allow a partial study",
        required=False,
        help_text="Leave out the outputs that match no prompt, and the pairs that lack an output.",
    )
    reasons = forms.CharField(
        label="Reasons to tick",
        required=False,
        initial=", ".join(creation.USUAL_REASONS),
        help_text="With commas between them.",
    )
    votes_per_pair = forms.IntegerField(
        required=False,
        min_value=1,
        max_value=creation.MAX_VOTES_PER_PAIR,
        help_text="Left empty, each voter may vote on every pair.",
    )
    judge = forms.ChoiceField(
        required=False, help_text="It is sent every prompt and reply, and has a column of its own."
    )
    rubric = forms.CharField(
        label="The judge's rubric",
        required=False,
        max_length=creation.MAX_RUBRIC_CHARACTERS,
        widget=forms.Textarea(attrs={"rows": 3}),
        help_text="Left empty, it is asked the voters' question.",
    )

    def __init__(self, user: User, *args: Any) -> None:
        super().__init__(*args)
        all_prompt_sets()  # Stores the built-in ones.
        fields: dict[str, Any] = self.fields
        shown = {} if user.is_operator else {"public": True}
        running = Submission.objects.filter(status__in=ACTIVE).order_by("submission_id")
        own = running if user.is_operator else running.filter(owner=user)
        fields["submissions"].queryset = own.exclude(submission_type__in=HELPER_TYPES)
        fields["prompt_set"].queryset = PromptSet.objects.filter(**shown)
        fields["output_sets"].queryset = OutputSet.objects.filter(**shown)
        judges = [(e.submission_id, e.label) for e in own.filter(submission_type__in=JUDGE_TYPES)]
        if user.is_operator and (judge := current_setup().judge):
            judges.insert(0, (creation.ARENA_JUDGE, f"The arena's judge, {judge}"))
        fields["judge"].choices = [("", "None"), *judges]

    def clean_reasons(self) -> list[str]:
        return [each.strip() for each in self.cleaned_data["reasons"].split(",") if each.strip()]


class NameForm(forms.Form):
    name = forms.CharField(label="Your name", max_length=200, help_text="The organiser sees it.")


class InvitationForm(forms.Form):
    name = forms.CharField(label="A colleague's name", max_length=200)


class VoteForm(forms.Form):
    task = forms.IntegerField(min_value=1, max_value=2**62)
    winner = forms.ChoiceField(choices=Winner.choices)
    comment = CommentField(required=False, max_length=MAX_COMMENT_CHARACTERS)
    reasons = forms.MultipleChoiceField(required=False)

    def __init__(self, study: Study, data: Any) -> None:
        super().__init__(data)
        self.fields["reasons"].choices = [(each, each) for each in study.reasons]  # type: ignore[attr-defined]


class PairForm(forms.Form):
    a = forms.ChoiceField(label="First model")
    b = forms.ChoiceField(label="Second model")
    margin = forms.FloatField(label="Margin, in Elo", min_value=0, max_value=1000)

    def __init__(self, ranking: list[str], query: dict[str, Any]) -> None:
        super().__init__(
            {"a": ranking[0], "b": ranking[1], "margin": f"{DEFAULT_MARGIN:g}"} | query
        )
        for side in "ab":
            self.fields[side].choices = [(name, name) for name in ranking]  # type: ignore[attr-defined]
