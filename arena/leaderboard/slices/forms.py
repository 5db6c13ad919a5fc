"""The filters that choose votes. Pages, the API and the command line all read them here."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from django import forms

from arena.core.errors import InvalidInput
from arena.leaderboard.slices.languages import language_code
from arena.leaderboard.slices.selection import Slice
from ratings.formats.labels import MAX_TAG_CHARACTERS, fold


class MomentField(forms.CharField):
    """A day or a time in ISO 8601, in UTC unless it says otherwise. A day counts whole."""

    def __init__(self, *, ends_range: bool, **options: Any) -> None:
        super().__init__(required=False, widget=forms.TextInput({"type": "date"}), **options)
        self.ends_range = ends_range

    def clean(self, value: Any) -> datetime | None:
        if not (text := super().clean(value)):
            return None
        if day := _day(text):
            start = datetime.combine(min(day, date.max - timedelta(days=1)), time.min, UTC)
            return start + timedelta(days=self.ends_range)
        try:
            moment = datetime.fromisoformat(text)
            return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
        except (ValueError, OverflowError):
            message = "Write a day like 2026-03-31, or a time like 2026-03-31T14:00Z."
            raise forms.ValidationError(message) from None


class SliceForm(forms.Form):
    category = forms.CharField(required=False, max_length=200)
    tag = forms.CharField(required=False, max_length=MAX_TAG_CHARACTERS)
    language = forms.CharField(required=False, max_length=50)
    topic = forms.CharField(required=False, max_length=50)
    since = MomentField(ends_range=False)
    until = MomentField(ends_range=True)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in ("since", "until"):
            # A browser's date picker would drop a time.
            if (text := self.data.get(name)) and not _day(str(text)):
                self.fields[name].widget = forms.TextInput()

    def clean_category(self) -> str:
        return fold(self.cleaned_data["category"])

    def clean_tag(self) -> str:
        if "," in (tag := fold(self.cleaned_data["tag"])):
            raise forms.ValidationError("Name one tag.")
        return tag

    def clean_language(self) -> str:
        text = self.cleaned_data["language"]
        return language_code(text) or fold(text)

    def clean_topic(self) -> str:
        return fold(self.cleaned_data["topic"])

    def clean_until(self) -> datetime | None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data["until"]
        if since and until and until <= since:
            raise forms.ValidationError("The range ends before it begins.")
        return until

    def filters(self) -> list[forms.BoundField]:
        return [self[name] for name in FILTERS]

    def slice(self) -> Slice:
        """Leaves out a faulty filter; `errors` names it."""
        self.is_valid()
        return Slice(
            **{name: value for name, value in self.cleaned_data.items() if name in FILTERS}
        )


FILTERS = tuple(SliceForm.base_fields)


def read_slice(values: Mapping[str, Any]) -> Slice:
    """From the filters among these values. Refuses a faulty one by name."""
    form = SliceForm(values)
    if not form.is_valid():
        raise InvalidInput({name: list(errors) for name, errors in form.errors.items()})
    return form.slice()


def _day(text: str) -> date | None:
    with suppress(ValueError):
        return date.fromisoformat(text)
    return None
