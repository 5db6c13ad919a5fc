from django import forms

from arena.core.models import Policy
from arena.core.policy import POLICY_FIELDS
from arena.core.web.forms import EditForm
from arena.submissions.models import Status


class PolicyForm(EditForm, forms.ModelForm):
    class Meta:
        model = Policy
        fields = POLICY_FIELDS


class SearchForm(forms.Form):
    search = forms.CharField(required=False, max_length=200)


class SubmissionFilterForm(SearchForm):
    status = forms.ChoiceField(
        required=False,
        choices=[("", "Any"), *(each for each in Status.choices if each[0] != Status.EXTERNAL)],
    )
