"""The form for what can change without a new version."""

from typing import Any

from django.forms import BooleanField

from arena.core.web.forms import EditForm
from arena.developers.form.fields import CAPABILITIES, flag, make_fields
from arena.developers.form.prefill import values_of
from arena.developers.form.submission import PathForm
from arena.submissions.intake.rules import FIELDS_BY_TYPE
from arena.submissions.models import Submission

_SHOWN = (
    "model_name",
    "price.input",
    "price.output",
    *(f"capabilities.{name}" for name in CAPABILITIES),
)
_SECRETS = (
    *("endpoint.api_key", "endpoint.headers", "function.secret", "hf_auth_token"),
    *("webhook.url", "webhook.secret"),
)


class SubmissionEditForm(EditForm, PathForm):
    def __init__(self, data: Any, *, submission: Submission) -> None:
        taken = set(FIELDS_BY_TYPE[submission.submission_type])
        if submission.provider_id:
            taken.remove("endpoint")
        fields = make_fields()
        fields = {k: fields[k] for k in (*_SHOWN, *_SECRETS) if k.partition(".")[0] in taken}
        for name in fields.keys() & _SECRETS:
            if submission.webhook_url or not name.startswith("webhook."):
                fields[name].widget.attrs["placeholder"] = "Unchanged"
        if submission.webhook_url:
            fields["webhook.remove"] = flag("Remove the webhook")
        self.base_fields = fields  # type: ignore[misc]
        unticked = {k: False for k, field in fields.items() if isinstance(field, BooleanField)}
        super().__init__(data, initial=unticked | values_of(submission))
        self.give_ids()

    def as_edit(self) -> dict[str, Any]:
        """Only what was changed."""
        values, changed = self.cleaned_data, set(self.changed_data)
        if changed & {"price.input", "price.output"}:
            changed |= {"price.input", "price.output"}
        edit: dict[str, Any] = {}
        for path in changed - {"webhook.remove"}:
            name, _, part = path.partition(".")
            if name == "capabilities":
                edit[name] = [each for each in CAPABILITIES if values[f"{name}.{each}"]]
            elif not part:
                edit[name] = values[path]
            elif values[path] not in (None, ""):
                edit.setdefault(name, {})[part] = values[path]
        if "price.input" in changed:
            edit.setdefault("price", None)
        if values.get("webhook.remove"):
            edit["webhook"] = None
        return edit
