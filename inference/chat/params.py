"""How a submission samples its replies."""

from typing import Annotated, Self

from pydantic import Field, field_validator

from inference.validation import StrictModel, Text, parse_fields

MAX_STOPPING_WORDS = 16
MAX_OUTPUT_TOKENS = 32_768
_FORMATTER_DEFAULTS = {"max_input_tokens": 1024, "max_output_tokens": 64, "stopping_words": ("\n",)}


class GenerationParams(StrictModel):
    temperature: float = Field(default=1.0, ge=0, le=100)
    top_p: float = Field(default=1.0, gt=0, le=1)
    min_p: float = Field(default=0.0, ge=0, le=1)
    top_k: int = Field(default=40, ge=0, le=1_000_000)
    presence_penalty: float = Field(default=0.0, ge=-2, le=2)
    frequency_penalty: float = Field(default=0.0, ge=-2, le=2)
    stopping_words: tuple[Annotated[Text, Field(min_length=1, max_length=100)], ...] = ()
    # None leaves the limit to the model.
    max_input_tokens: int | None = Field(default=None, ge=1, le=1_048_576)
    max_output_tokens: int | None = Field(default=None, ge=1, le=MAX_OUTPUT_TOKENS)
    best_of: int = Field(default=1, ge=1, le=16)
    # llama.cpp's seeds have 32 bits, and each candidate of best-of-N may add to this one.
    seed: int | None = Field(default=None, ge=0, le=2**31 - 1)

    @classmethod
    def parse(cls, data: object, *, has_formatter: bool) -> Self:
        """Raises `InvalidFields` with every fault."""
        defaults = _FORMATTER_DEFAULTS if has_formatter else {}
        return parse_fields(cls, {} if data is None else data, defaults)

    @field_validator("stopping_words", mode="before")
    @classmethod
    def _freeze(cls, words: object) -> tuple[object, ...]:
        if not isinstance(words, list | tuple) or len(words) > MAX_STOPPING_WORDS:
            raise ValueError(f"Input should be a list of at most {MAX_STOPPING_WORDS} strings")
        return tuple(words)
