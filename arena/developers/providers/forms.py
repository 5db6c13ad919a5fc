"""These only turn what was typed into the API's objects. The rules are the API's own."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.http import QueryDict

from arena.core.errors import InvalidInput, describe_faults
from arena.core.web.wording import in_page_words, labels_of
from arena.developers.form.fields import HeadersField, choice, flag, number, secret, text
from arena.providers.models import Provider
from inference.providers.presets import OTHER, PRESETS


class ProviderForm(forms.Form):
    """For a new provider, or for the key and budget of `provider`."""

    def __init__(self, data: QueryDict | None = None, *, provider: Provider | None = None) -> None:
        super().__init__(
            data,
            auto_id=f"provider-{provider.pk if provider else 'new'}-%s",
            initial={"monthly_budget_usd": provider and provider.monthly_budget_usd},
        )
        self.provider = provider
        kept = "Leave it empty to keep what is stored."
        self.fields = {
            "api_key": secret("API key", kept if provider else "Stored encrypted."),
            "base_url": text(
                "Base URL", kept if provider else "Empty is the provider's usual one."
            ),
            "monthly_budget_usd": number(
                forms.FloatField, "Monthly budget", "In US dollars. Empty is no limit.", None
            ),
            "headers": HeadersField(),
        }
        if provider is None:
            labels = {name: preset.label for name, preset in PRESETS.items()}
            self.fields["preset"] = choice("Provider", labels | {"other": OTHER.label})
            self.fields["name"] = text("Name", "Optional. Its submissions show it.")
        elif provider.headers:
            self.fields["remove_headers"] = flag("Remove the stored headers")
        if not self.is_bound:  # After a success, the browser must not keep the secrets.
            for field in self.fields.values():
                field.widget.attrs.pop("hx-preserve", None)

    def as_data(self) -> dict[str, Any]:
        values = self.cleaned_data
        data = {name: values[name] for name in ("api_key", "base_url", "headers") if values[name]}
        if values.get("remove_headers"):
            data.setdefault("headers", None)
        if "monthly_budget_usd" in self.changed_data:
            data["monthly_budget_usd"] = values["monthly_budget_usd"]
        if self.provider is None:
            preset = values["preset"]
            data |= {
                "name": values["name"] or preset,
                "preset": preset if preset in PRESETS else None,
            }
        return data

    def show_faults(self, faults: Mapping[str, Any]) -> None:
        for name, messages in faults.items():
            lines = [
                in_page_words(each, labels_of(self.fields)) for each in describe_faults(messages)
            ]
            self.add_error(name if name in self.fields else None, lines)


def chosen_models(data: QueryDict) -> dict[str, Any]:
    """A ticked model's other fields are named after it, as in `input:gpt-4o`."""
    ticked = [_ticked(data, name) for name in data.getlist("models")]
    typed = [_typed(line) for line in data.get("others", "").splitlines() if line.strip()]
    if not (ticked or typed):
        raise InvalidInput({"": "Tick at least one model, or type its name."})
    effort = data.get("reasoning_effort", "").strip()
    return {
        "models": [*ticked, *typed],
        "system_prompt": data.get("system_prompt", "").replace("\r\n", "\n").strip(),
        "generation_params": {"reasoning_effort": effort} if effort else None,
    }


def _ticked(data: QueryDict, name: str) -> dict[str, Any]:
    price = _price(name, [data.get(f"{side}:{name}", "").strip() for side in ("input", "output")])
    return {"id": name, "price": price, "capabilities": data.get(f"has:{name}", "").split() or None}


def _typed(line: str) -> dict[str, Any]:
    name, *figures = line.split()
    return {"id": name, "price": _price(name, figures)}


def _price(name: str, figures: list[str]) -> dict[str, float] | None:
    if not any(figures):
        return None
    try:
        read, written = (forms.FloatField(min_value=0).clean(each.lstrip("$")) for each in figures)
    except (ValueError, forms.ValidationError):
        raise InvalidInput(
            {name: "Give its input and output price as numbers, or neither."}
        ) from None
    return {"input": read, "output": written}
