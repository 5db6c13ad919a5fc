"""How a submission samples its replies."""

import json
import re
from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import Field, field_validator

from inference.validation import StrictModel, Text, parse_fields, storable

MAX_STOPPING_WORDS = 16
MAX_OUTPUT_TOKENS = 32_768
MAX_EXTRA_BODY_CHARACTERS = 16_000
SAMPLING_FIELDS = (
    *("temperature", "top_p", "min_p", "top_k"),
    *("presence_penalty", "frequency_penalty", "repetition_penalty"),
)
# What is asked, of whom, and in what form the answer comes. `models` is OpenRouter's fallback.
_OURS = {"model", "models", "messages", "prompt", "stream", "stream_options", "priority"}
_OURS |= {"chat_template", "truncate_prompt_tokens", "continue_final_message"}
_OUR_VARIABLES = {"messages", "conversation", "chat_template", "tokenize", "add_generation_prompt"}
_OUR_NAMES = {
    **dict.fromkeys(("max_tokens", "max_completion_tokens", "n_predict"), "max_output_tokens"),
    **{"n": "best_of", "stop": "stopping_words"},
    **{name: name for name in (*SAMPLING_FIELDS, "seed", "reasoning_effort")},
}
_CREDENTIAL = re.compile("(?i)key|token|secret|passw|auth")
_LONG_ENOUGH_FOR_A_KEY = 12
_FORMATTER_DEFAULTS = {"max_input_tokens": 1024, "max_output_tokens": 64, "stopping_words": ("\n",)}


class GenerationParams(StrictModel):
    """An endpoint gets only the sampling fields that are set. Their defaults are for engines."""

    temperature: float = Field(default=1.0, ge=0, le=100)
    top_p: float = Field(default=1.0, gt=0, le=1)
    min_p: float = Field(default=0.0, ge=0, le=1)
    top_k: int = Field(default=40, ge=0, le=1_000_000)
    presence_penalty: float = Field(default=0.0, ge=-2, le=2)
    frequency_penalty: float = Field(default=0.0, ge=-2, le=2)
    repetition_penalty: float = Field(default=1.0, ge=0.01, le=10)
    stopping_words: tuple[Annotated[Text, Field(min_length=1, max_length=100)], ...] = ()
    # None leaves the limit to the model.
    max_input_tokens: int | None = Field(default=None, ge=1, le=1_048_576)
    max_output_tokens: int | None = Field(default=None, ge=1, le=MAX_OUTPUT_TOKENS)
    best_of: int = Field(default=1, ge=1, le=16)
    # llama.cpp's seeds have 32 bits, and each candidate of best-of-N may add to this one.
    seed: int | None = Field(default=None, ge=0, le=2**31 - 1)
    # Each provider has its own levels.
    reasoning_effort: str | None = Field(default=None, pattern="^[a-z_]{1,20}$")
    extra_body: dict[str, Any] = Field(default_factory=dict)

    @classmethod
    def parse(cls, data: object, *, has_formatter: bool) -> Self:
        """Raises `InvalidFields` with every fault."""
        defaults = _FORMATTER_DEFAULTS if has_formatter else {}
        return parse_fields(cls, {} if data is None else data, defaults)

    def private_texts(self) -> tuple[str, ...]:
        """What in `extra_body` may be a secret, and must not come back in a server's error."""
        return tuple(_private_texts(self.extra_body, ""))

    @field_validator("stopping_words", mode="before")
    @classmethod
    def _freeze(cls, words: object) -> tuple[object, ...]:
        if not isinstance(words, list | tuple) or len(words) > MAX_STOPPING_WORDS:
            raise ValueError(f"Input should be a list of at most {MAX_STOPPING_WORDS} strings")
        return tuple(words)

    @field_validator("extra_body")
    @classmethod
    def _check_extra_body(cls, body: dict[str, Any]) -> dict[str, Any]:
        try:
            text = json.dumps(body, allow_nan=False, ensure_ascii=False)
        except (ValueError, TypeError, RecursionError):
            raise ValueError("Input should be plain JSON") from None
        if len(text) > MAX_EXTRA_BODY_CHARACTERS:
            raise ValueError(f"It may hold at most {MAX_EXTRA_BODY_CHARACTERS:,} characters")
        _check_parts(body, depth=1)
        variables = body.get("chat_template_kwargs", {})
        if not isinstance(variables, dict):
            raise ValueError("chat_template_kwargs should be an object")
        # Servers written in Go read a field's name in any letter case.
        names = {name.casefold() for name in body}
        if taken := (names & _OURS) | (variables.keys() & _OUR_VARIABLES):
            raise ValueError(f"It cannot replace {' or '.join(sorted(taken))}")
        if own := sorted(names & _OUR_NAMES.keys()):
            raise ValueError(f"Leave out {own[0]}, and set {_OUR_NAMES[own[0]]} beside extra_body")
        return body


def _private_texts(value: object, name: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _private_texts(part, key)
    elif isinstance(value, list):
        for part in value:
            yield from _private_texts(part, name)
    elif isinstance(value, str) and (
        len(value) >= _LONG_ENOUGH_FOR_A_KEY or _CREDENTIAL.search(name)
    ):
        yield from (value, value.removeprefix("Bearer "))


def _check_parts(value: object, *, depth: int) -> None:
    if depth > 20:
        raise ValueError("It is nested too deeply")
    if isinstance(value, str) and storable(value) != value:
        raise ValueError("Text may not contain NUL or an unpaired surrogate")
    if isinstance(value, dict | list):
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_parts(part, depth=depth + 1)
