from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django import forms

from arena.leaderboard.board import SIZES, SORTS, STATUSES, Board, developers, rated_categories
from arena.leaderboard.models import OfferedLabel, Snapshot, Standing
from arena.leaderboard.slices.forms import FILTERS, SliceForm
from arena.leaderboard.slices.languages import NAMES as LANGUAGE_NAMES
from arena.leaderboard.standings import standings_in
from arena.submissions.lookup import submissions_named
from arena.submissions.models import Submission


class QueryCheckbox(forms.CheckboxInput):
    """An address can be typed, and Django takes any value but "false" for a tick."""

    def value_from_datadict(self, data: Mapping[str, Any], files: Any, name: str) -> bool:
        return str(data.get(name, "")).lower() in ("1", "on", "t", "true", "y", "yes")


class BoardForm(SliceForm):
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
    style_control = forms.BooleanField(required=False, widget=QueryCheckbox)
    sort = forms.ChoiceField(
        required=False, choices=[(sort, sort) for sort in SORTS], widget=forms.HiddenInput
    )

    field_order = ["search", "status", "size", "developer", "category", "style_control"]

    def board(self, asker: str = "") -> Board:
        """Leaves out a faulty filter; `errors` names it."""
        self.is_valid()
        own = {k: value for k, value in self.cleaned_data.items() if value and k not in FILTERS}
        return Board(slice=self.slice(), asker=asker, **own)

    def main_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in self.field_order]

    def further_fields(self) -> list[forms.BoundField]:
        """A label is left out while no vote has one."""
        labels = [self[kind] for kind in OfferedLabel.Kind.values]
        offered = [each for each in labels if each.errors or len(each.field.widget.choices) > 1]
        return [*offered, self["since"], self["until"]]

    def has_further_filters(self) -> bool:
        return any(field.value() for field in self.further_fields())

    def offer_choices(self) -> None:
        board = self.board()
        self._offer("developer", "Any", developers(), chosen=board.developer)
        self._offer("category", "All battles", rated_categories(), chosen=board.slice.category)
        offered = list(OfferedLabel.objects.order_by("name"))
        for kind in OfferedLabel.Kind.values:
            names = [each.name for each in offered if each.kind == kind]
            self._offer(kind, "Any", names, chosen=getattr(board.slice, kind))

    def _offer(self, field: str, blank: str, values: Iterable[str], *, chosen: str) -> None:
        offered = [value for value in dict.fromkeys([*values, chosen]) if value]
        names = LANGUAGE_NAMES if field == "language" else {}
        choices = [("", blank), *((value, names.get(value, value)) for value in offered)]
        self.fields[field].widget = forms.Select(choices=choices)
        if chosen:  # As it is spelled in the list.
            self.data = {**dict(self.data.items()), field: chosen}


def chosen_filters(query: Mapping[str, Any]) -> dict[str, str]:
    """Those in an address, which go along from one of the board's tabs to the next."""
    return {name: query[name] for name in BoardForm.base_fields if query.get(name)}


class PairForm(forms.Form):
    a = forms.CharField(label="First model", required=False, max_length=200)
    b = forms.CharField(label="Second model", required=False, max_length=200)

    def __init__(self, data: dict[str, str]) -> None:
        super().__init__(data)
        for field in self.fields.values():
            field.widget.attrs |= {"list": "models", "autocomplete": "off"}

    def standings(
        self, snapshot: Snapshot | None, *, best_first: Sequence[Submission]
    ) -> list[Standing]:
        """The two to compare, or none. The best other model stands in for one that is not named.

        A display name that several share means the newest that the other box has not taken.
        """
        if not self.is_valid():
            return []
        names = dict(self.cleaned_data)
        options = {
            side: self._rated(side, name, snapshot)
            if name
            else standings_in(snapshot, [each.pk for each in best_first[:2]])
            for side, name in names.items()
        }
        chosen: dict[str, Standing] = {}
        for side in sorted(names, key=lambda side: (not names[side], len(options[side]))):
            if free := [each for each in options[side] if each not in chosen.values()]:
                chosen[side] = free[0]
                self.data = {**self.data, side: names[side] or free[0].submission.submission_id}
            elif options[side] and names[side]:
                self.add_error(side, "Choose two different models.")
        return [chosen["a"], chosen["b"]] if len(chosen) == 2 else []

    def _rated(self, side: str, name: str, snapshot: Snapshot | None) -> list[Standing]:
        named = submissions_named(name)
        standings = standings_in(snapshot, [each.pk for each in named])
        if not named:
            self.add_error(side, "No model has this name or id. Choose one from the list.")
        elif not standings:
            self.add_error(side, "This model has had no battle yet.")
        return standings
