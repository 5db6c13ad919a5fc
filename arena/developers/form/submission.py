from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from django import forms
from django.forms.utils import pretty_name

from arena.accounts.models import User
from arena.core.web.wording import in_page_words, labels_of
from arena.developers.form.choices import make_choices
from arena.developers.form.fields import CUSTOM, NO_STOPPING_WORDS, flag, make_fields
from arena.developers.form.hub_pages import fields_in
from arena.developers.form.prefill import values_of
from arena.submissions.intake.rules import FIELDS_BY_TYPE
from arena.submissions.intake.versions import without_nulls
from arena.submissions.models import Submission, SubmissionType

# Never shown again. Left empty in a new version, they stay as they were.
_UNSHOWN = (
    *("hf_auth_token", "endpoint.base_url", "endpoint.api_key", "endpoint.headers"),
    *("function.url", "function.secret", "webhook.url", "webhook.secret"),
)
# The checkbox that removes each of those that are optional.
_REMOVALS = {
    "hf_auth_token": ("hf_auth_token.remove", "Remove the token"),
    "webhook": ("webhook.remove", "Remove the webhook"),
}


class Group(NamedTuple):
    """The form's fields for one field of the API, and the types that take it."""

    fields: list[forms.BoundField]
    types: str


class PathForm(forms.Form):
    """Its fields are named by their paths in an object of the API."""

    def give_ids(self) -> None:
        for name, field in self.fields.items():
            # htmx looks up a preserved input with a selector, in which a dot starts a class.
            field.widget.attrs["id"] = f"id_{name.replace('.', '-')}"

    def show_faults(self, faults: Mapping[str, Any]) -> None:
        """Puts the API's faults at their fields."""
        faulty = set(self.errors)
        # All at first, since adding an error takes its field out of the cleaned data.
        placed = [(self._field_for(path), path, message) for path, message in _flattened(faults)]
        for field, path, message in placed:
            if field not in faulty:
                self.add_error(field, self._worded(path, message, field))

    def _worded(self, path: str, message: str, field: str | None) -> str:
        plain = in_page_words(message, labels_of(self.fields))
        return plain if field else f"{pretty_name(path)}: {plain}"

    def _field_for(self, path: str) -> str | None:
        name = path.partition(".")[0]
        fitting = [field for field in self.fields if field in (path, name)]
        within = [field for field in self.fields if field.startswith(f"{name}.")]
        return max(fitting, key=len) if fitting else next(iter(within), None)


class SubmissionForm(PathForm):
    def __init__(self, data: Any, *, user: User, previous: Submission | None = None) -> None:
        super().__init__(data, initial=values_of(previous) if previous else None)
        self.previous = previous
        self.fields.update(make_fields() | make_choices(user, previous))
        if previous:
            self._offer_to_keep_secrets(previous)
        self.give_ids()

    def groups(self) -> dict[str, Group]:
        groups = {
            name: Group([], " ".join(k for k, taken in FIELDS_BY_TYPE.items() if name in taken))
            for names in FIELDS_BY_TYPE.values()
            for name in names
        }
        for field in self:
            groups[field.name.partition(".")[0]].fields.append(field)
        return groups

    def clean(self) -> dict[str, Any]:
        """The fields of other types are hidden, so their faults do not count."""
        values = self.cleaned_data
        values["submission_type"] = values.get("submission_type") or SubmissionType.BASIC.value
        for name in list(self.errors):
            if name.partition(".")[0] not in FIELDS_BY_TYPE[values["submission_type"]]:
                del self.errors[name]
        pasted = fields_in(values.get("model_repo", ""))
        if "gguf_file" in pasted and values["submission_type"] == SubmissionType.BASIC:
            values["submission_type"] = SubmissionType.GGUF.value
        values |= pasted
        return values

    def as_new(self) -> dict[str, Any]:
        """The object that makes a submission, from the fields that are sound."""
        fields = {name: without_nulls(value) for name, value in self.as_changes().items()}
        return without_nulls(fields)

    def as_changes(self) -> dict[str, Any]:
        """The object that resubmits. Null clears what has been emptied."""
        changes: dict[str, Any] = {}
        for name in FIELDS_BY_TYPE[self.cleaned_data["submission_type"]]:
            value = self._value(name)
            if name in _REMOVALS and self.cleaned_data.get(_REMOVALS[name][0]):
                changes[name] = None
            elif value or name not in _REMOVALS:
                changes[name] = value
        return changes

    def _value(self, name: str) -> Any:
        values = {k: None if v == "" else v for k, v in self.cleaned_data.items()}
        prefix = f"{name}."
        parts = {k.removeprefix(prefix): v for k, v in values.items() if k.startswith(prefix)}
        if name == "formatter":
            templates = {key: "" if part is None else part for key, part in parts.items()}
            return templates if values.get(name) == CUSTOM else values.get(name)
        if name == "members":
            return [{"submission_id": key, "weight": n} for key, n in parts.items() if n]
        if name == "capabilities":
            return [key for key, is_ticked in parts.items() if is_ticked] or None
        if name in self.fields:
            return values.get(name)
        if parts.pop(NO_STOPPING_WORDS.removeprefix(prefix), False):
            parts["stopping_words"] = parts.get("stopping_words") or []
        parts.pop("remove", None)
        if name == "price" and all(part is None for part in parts.values()):
            return None
        return {k: v for k, v in parts.items() if v is not None or prefix + k not in _UNSHOWN}

    def _field_for(self, path: str) -> str | None:
        name, _, rest = path.partition(".")
        if name == "members" and rest.partition(".")[0].isdecimal():
            member = self._value(name)[int(rest.partition(".")[0])]
            return f"members.{member['submission_id']}"
        return None if name == "members" else super()._field_for(path)

    def _worded(self, path: str, message: str, field: str | None) -> str:
        if path == "members" and len(self._value(path)) < 2:
            return "Give two or more members a weight."
        return super()._worded(path, message, field)

    def _offer_to_keep_secrets(self, previous: Submission) -> None:
        stored = {
            "hf_auth_token": previous.hf_auth_token,
            "webhook": previous.webhook_url,
            previous.submission_type: previous.url,
        }
        for name in _UNSHOWN:
            if stored.get(name.partition(".")[0]):
                self.fields[name].widget.attrs["placeholder"] = "Unchanged"
                self.fields[name].help_text = "Leave it empty to keep what is stored."
        if previous.secret:
            self.fields["endpoint.base_url"].help_text += " A new URL needs its key again."
        for name, (checkbox, label) in _REMOVALS.items():
            if stored[name]:
                self.fields[checkbox] = flag(label)


def _flattened(faults: Any, path: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(faults, Mapping):
        for name, part in faults.items():
            yield from _flattened(part, f"{path}.{name}".lstrip("."))
    else:
        yield from ((path, message) for message in faults)
