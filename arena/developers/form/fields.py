"""Each field of the form is named by its path in the API's object, as in `endpoint.model`."""

import json
import re
from typing import Any

from django import forms

from arena.submissions.models import SubmissionType
from inference.chat.params import GenerationParams
from inference.prompts.formatter import PRESETS, Formatter

CUSTOM = "custom"
NO_STOPPING_WORDS = "generation_params.no_stopping_words"
CAPABILITIES = {
    "tools": "It can call tools",
    "vision": "It reads images",
    "json": "It has a JSON mode",
}

_TYPES = {
    SubmissionType.BASIC: "A chat model on the Hugging Face Hub",
    SubmissionType.GGUF: "A GGUF file on the Hugging Face Hub",
    SubmissionType.ENDPOINT: "An OpenAI-compatible endpoint",
    SubmissionType.FUNCTION: "A function behind a URL",
    SubmissionType.BLEND: "A blend of your submissions",
    SubmissionType.REWARD: "Helper: a reward model",
    SubmissionType.MULTIHEAD_REWARD: "Helper: a reward model with several heads",
    SubmissionType.GUARD: "Helper: a guard",
}
_PARAMETERS = {
    "temperature": ("Temperature", "0 always takes the likeliest token."),
    "top_p": ("Top p", "Above 0, up to 1."),
    "top_k": ("Top k", "0 turns it off."),
    "min_p": ("Min p", "From 0 to 1."),
    "presence_penalty": ("Presence penalty", "From −2 to 2."),
    "frequency_penalty": ("Frequency penalty", "From −2 to 2."),
    "repetition_penalty": ("Repetition penalty", "1 turns it off."),
    "max_input_tokens": ("Max input tokens", "Empty follows the model; 1,024 with a formatter."),
    "max_output_tokens": ("Max output tokens", "Empty follows the model; 64 with a formatter."),
    "best_of": ("Best of", "Above 1, pick a reward model."),
    "seed": ("Seed", "Empty is random."),
}


class TemplateField(forms.CharField):
    """One line in which every space counts, with escapes for line breaks."""

    def __init__(self, **options: Any) -> None:
        widget = forms.TextInput({"data-template": True, "spellcheck": "false"})
        super().__init__(widget=widget, strip=False, required=False, **options)

    def clean(self, value: Any) -> str:
        return unescape(super().clean(value))


class LinesField(forms.CharField):
    def __init__(self, **options: Any) -> None:
        widget = forms.Textarea({"rows": 3, "data-template": True, "spellcheck": "false"})
        super().__init__(widget=widget, strip=False, required=False, **options)

    def clean(self, value: Any) -> Any:
        lines = super().clean(value).replace("\r\n", "\n").split("\n")
        return [unescape(line) for line in lines if line] or None


class WeightsField(LinesField):
    def clean(self, value: Any) -> dict[str, float] | None:
        weights = {}
        for line in filter(str.strip, super().clean(value) or ()):
            head, _, weight = (part.strip() for part in line.rpartition("="))
            if not head or head in weights:
                raise forms.ValidationError("Name each head once, as in helpful = 1.")
            weights[head] = forms.FloatField().clean(weight)
        return weights or None


class HeadersField(forms.CharField):
    def __init__(self) -> None:
        super().__init__(
            label="Headers",
            help_text="One a line, as in Name: value. Stored encrypted.",
            required=False,
            widget=_SecretLines({"rows": 2, "hx-preserve": True, "spellcheck": "false"}),
        )

    def clean(self, value: Any) -> dict[str, str] | None:
        parts = [line.partition(":") for line in super().clean(value).splitlines() if line.strip()]
        if not all(colon for _, colon, _ in parts):
            raise forms.ValidationError("Write each header as Name: value.")
        return {name.strip(): content.strip() for name, _, content in parts} or None


class _SecretLines(forms.Textarea):
    def format_value(self, value: Any) -> None:
        """Like a password, it is never sent back."""


class ObjectField(LinesField):
    def clean(self, value: Any) -> Any:
        try:
            return json.loads(value) if value and value.strip() else None
        except (ValueError, RecursionError):
            raise forms.ValidationError('Write a JSON object, as in {"name": true}.') from None


class ProseField(forms.CharField):
    def clean(self, value: Any) -> str:
        return super().clean(value).replace("\r\n", "\n")


def make_fields() -> dict[str, forms.Field]:
    return {
        "submission_type": choice("What are you submitting?", _TYPES),
        "model_repo": text("Model repo", "As org/name, or the address of its page."),
        "gguf_file": text("GGUF file", "Its name in the repo, such as model-Q4_K_M.gguf."),
        "model_name": text("Display name", "Optional. The leaderboard shows it."),
        "endpoint.base_url": text(
            "Base URL", "What comes before /chat/completions. Only the arena sees it."
        ),
        "endpoint.model": text("Model", "As the endpoint calls it."),
        "endpoint.api_key": secret("API key", "Stored encrypted."),
        "endpoint.headers": HeadersField(),
        "endpoint.api": choice("API", {"chat": "Chat completions", "completions": "Completions"}),
        "function.url": text("Function URL", "It is sent each conversation, and answers."),
        "function.secret": secret("Signing secret", "whsec_, then 32 random bytes in base64."),
        "head_weights": WeightsField(label="Head weights", help_text="One a line: helpful = 1"),
        "guard.unsafe_label": text("Unsafe label", "Optional, if the arena can tell it."),
        "guard.threshold": number(forms.FloatField, "Threshold", "Unsafe from here up.", 0.5),
        "system_prompt": ProseField(
            label="System prompt",
            help_text="Optional. It goes before a character's own, and visitors cannot read it.",
            required=False,
            widget=forms.Textarea({"rows": 3}),
        ),
        "price.input": number(forms.FloatField, "Input price", "US$ a million tokens.", None),
        "price.output": number(forms.FloatField, "Output price", "US$ a million tokens.", None),
        **{f"capabilities.{name}": flag(label) for name, label in CAPABILITIES.items()},
        **_parameter_fields(),
        **_formatter_fields(),
        "revision": text("Revision", "A branch, tag or commit. Empty is the latest."),
        "hf_auth_token": secret("Hugging Face token", "For a private or gated repo."),
        "webhook.url": text("Webhook URL", "It is told of each change of status."),
        "webhook.secret": secret("Webhook secret", "whsec_, then 32 random bytes in base64."),
    }


def choice(label: str, options: dict[Any, str], help_text: str = "") -> forms.Field:
    return forms.ChoiceField(
        label=label, choices=options.items(), required=False, help_text=help_text
    )


def weight_field(label: str) -> forms.Field:
    return number(forms.FloatField, label, "", None)


def _parameter_fields() -> dict[str, forms.Field]:
    fields = {}
    for name, (label, help_text) in _PARAMETERS.items():
        model_field = GenerationParams.model_fields[name]
        kind = forms.FloatField if model_field.annotation is float else forms.IntegerField
        fields[f"generation_params.{name}"] = number(kind, label, help_text, model_field.default)
    fields["generation_params.stopping_words"] = LinesField(
        label="Stopping words",
        help_text=r"One a line; \n is a line break. Empty means none, or \n with a formatter.",
    )
    fields[NO_STOPPING_WORDS] = flag("With none listed, do not stop at a line break either")
    fields["generation_params.reasoning_effort"] = text("Reasoning effort", "Such as low or high.")
    fields["generation_params.extra_body"] = ObjectField(
        label="Extra body",
        help_text="More fields for each request, as JSON. Their values are private. For example:"
        ' {"chat_template_kwargs": {"enable_thinking": false}}',
    )
    return fields


def _formatter_fields() -> dict[str, forms.Field]:
    options = {"": "The model's own chat template", **{name: name for name in PRESETS}}
    fields = {"formatter": choice("Formatter", options | {CUSTOM: "Custom templates"})}
    for name, default in Formatter().as_dict().items():
        label = name.replace("_", " ").capitalize()
        fields[f"formatter.{name}"] = (
            TemplateField(label=label, initial=escape(default))
            if isinstance(default, str)
            else flag("Cut a long history by whole messages")
        )
    return fields


def flag(label: str) -> forms.Field:
    return forms.BooleanField(label=label, required=False)


def text(label: str, help_text: str) -> forms.Field:
    widget = forms.TextInput({"spellcheck": "false", "autocapitalize": "off"})
    return forms.CharField(label=label, help_text=help_text, required=False, widget=widget)


def secret(label: str, help_text: str) -> forms.Field:
    # The server never sends it back, so the browser keeps it when the form returns with faults.
    widget = forms.PasswordInput({"hx-preserve": True, "autocomplete": "new-password"})
    return forms.CharField(label=label, help_text=help_text, required=False, widget=widget)


def number(kind: type[forms.Field], label: str, help_text: str, default: object) -> forms.Field:
    # A number input would send what it cannot parse as empty, and so as the default.
    widget = forms.TextInput({} if default is None else {"placeholder": default})
    return kind(label=label, help_text=help_text, required=False, widget=widget)


_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_CHARACTERS = {written: character for character, written in _ESCAPES.items()}


def escape(text: str) -> str:
    return "".join(_ESCAPES.get(character, character) for character in text)


def unescape(text: str) -> str:
    return re.sub(r"\\[\\nrt]", lambda match: _CHARACTERS[match[0]], text)
