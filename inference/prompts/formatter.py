"""Turns a chat request into one prompt, with templates that a submitter wrote."""

import re
from collections.abc import Mapping
from dataclasses import asdict
from typing import Annotated, Any

from pydantic import Field, ValidationInfo, field_validator

from inference.chat.request import ChatRequest
from inference.errors import InvalidFields
from inference.prompts.personas import persona_of
from inference.validation import WHOLE_OBJECT, StrictModel, Text, parse_fields

Template = Annotated[Text, Field(max_length=4000)]

_PLACEHOLDER = re.compile(r"\{([A-Za-z_]\w*)\}")
_NAMES = ("bot_name", "user_name")
_CONTENT = {
    "memory_template": ("memory", "prompt"),
    "prompt_template": ("memory", "prompt"),
    "bot_template": ("message",),
    "user_template": ("message",),
    "response_template": (),
}
_MAX_REPEATS = 8


class Formatter(StrictModel):
    memory_template: Template = "{bot_name}'s Persona: {memory}\n####\n"
    prompt_template: Template = "{prompt}\n<START>\n"
    bot_template: Template = "{bot_name}: {message}\n"
    user_template: Template = "{user_name}: {message}\n"
    response_template: Template = "{bot_name}:"
    truncate_by_message: bool = False

    @staticmethod
    def parse(data: object) -> "Formatter | None":
        """From a preset's name or an object. None stands for the model's own chat template."""
        if data is None:
            return None
        if not isinstance(data, str):
            return parse_fields(Formatter, data, {})
        if data not in PRESETS:
            raise InvalidFields({WHOLE_OBJECT: [f"Unknown preset. Use {', '.join(PRESETS)}."]})
        return PRESETS[data]

    @staticmethod
    def stored(data: Mapping[str, Any] | None) -> "Formatter | None":
        """From `as_dict`, unchecked: a stricter rule must not stop a model that was accepted."""
        return None if data is None else Formatter.model_construct(**data)

    @field_validator(*_CONTENT)
    @classmethod
    def _check_placeholders(cls, template: str, field: ValidationInfo) -> str:
        allowed = (*_NAMES, *_CONTENT[str(field.field_name)])
        found = _PLACEHOLDER.findall(template)
        if unknown := sorted(set(found) - set(allowed)):
            raise ValueError(f"Unknown placeholder {_braced(unknown)}. Use {_braced(allowed)}")
        # Each repeat multiplies the size of every prompt.
        if sum(name not in _NAMES for name in found) > _MAX_REPEATS:
            raise ValueError(f"A template may insert its text at most {_MAX_REPEATS} times")
        return template

    def render(self, request: ChatRequest) -> str:
        persona = asdict(persona_of(request))
        names = {name: persona[name] for name in _NAMES}
        parts = [_fill(self.memory_template, persona), _fill(self.prompt_template, persona)]
        for message in request.history:
            template = self.bot_template if message.role == "assistant" else self.user_template
            parts.append(_fill(template, names | {"message": message.text}))
        return "".join(parts) + _fill(self.response_template, names)


def _fill(template: str, values: dict[str, str]) -> str:
    # One pass, so a placeholder inside someone's message stays text.
    return _PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), template)


def _braced(names: list[str] | tuple[str, ...]) -> str:
    return ", ".join(f"{{{name}}}" for name in names)


PRESETS = {
    "chatml": Formatter(
        memory_template="<|im_start|>system\n{memory}<|im_end|>\n",
        prompt_template="<|im_start|>user\n{prompt}<|im_end|>\n",
        bot_template="<|im_start|>assistant\n{bot_name}: {message}<|im_end|>\n",
        user_template="<|im_start|>user\n{user_name}: {message}<|im_end|>\n",
        response_template="<|im_start|>assistant\n{bot_name}:",
        truncate_by_message=True,
    ),
    "vicuna": Formatter(
        memory_template="{memory}\n\n",
        prompt_template="{prompt}\n\n",
        bot_template="ASSISTANT: {message}</s>\n",
        user_template="USER: {message}\n",
        response_template="ASSISTANT:",
    ),
    "pygmalion": Formatter(),
}
