from collections.abc import Iterable, Mapping
from typing import Any

from django import forms

from arena.leaderboard.board import SIZES, SORTS, STATUSES, Board, developers, rated_categories


class QueryCheckbox(forms.CheckboxInput):
    """An address can be typed, and Django takes any value but "false" for a tick."""

    def value_from_datadict(self, data: Mapping[str, Any], files: Any, name: str) -> bool:
        return str(data.get(name, "")).lower() in ("1", "on", "t", "true", "y", "yes")


class BoardForm(forms.Form):
    """The filters in a page's address."""

    search = forms.CharField(
        required=False,
        max_length=200,
        widget=forms.SearchInput(attrs={"placeholder": "Model or developer"}),
    )
    status = forms.ChoiceField(
        required=False, choices=[("", "Any"), *((k, v.label) for k, v in STATUSES.items())]
    )
    size = forms.ChoiceField(
        required=False, choices=[("", "Any"), *((k, v.label) for k, v in SIZES.items())]
    )
    developer = forms.CharField(required=False, max_length=200, widget=forms.Select)
    category = forms.CharField(required=False, max_length=200, widget=forms.Select)
    style_control = forms.BooleanField(required=False, widget=QueryCheckbox)
    sort = forms.ChoiceField(
        required=False, choices=[(sort, sort) for sort in SORTS], widget=forms.HiddenInput
    )

    def board(self) -> Board:
        """Leaves out a faulty filter; `errors` names it."""
        self.is_valid()
        return Board(**{name: value for name, value in self.cleaned_data.items() if value})

    def offer_choices(self) -> None:
        board = self.board()
        self._offer("developer", "Any", developers(), chosen=board.developer)
        self._offer("category", "All battles", rated_categories(), chosen=board.category)

    def _offer(self, field: str, blank: str, values: Iterable[str], *, chosen: str) -> None:
        offered = [value for value in dict.fromkeys([*values, chosen]) if value]
        self.fields[field].widget.choices = [("", blank), *((value, value) for value in offered)]


class PairForm(forms.Form):
    a = forms.CharField(label="First model", required=False, max_length=200)
    b = forms.CharField(label="Second model", required=False, max_length=200)

    def __init__(self, data: dict[str, str]) -> None:
        super().__init__(data)
        for field in self.fields.values():
            field.widget.attrs |= {"list": "models", "autocomplete": "off"}
