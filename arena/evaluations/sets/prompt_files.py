"""Reading prompts from a file."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from inference.validation import storable
from ratings.formats.containers.records import FilePath, read_records
from ratings.formats.errors import FormatError, bad_value
from ratings.formats.fields import Fields
from ratings.formats.values import first_filled, is_empty, label, nested

MAX_PROMPTS = 10_000
MAX_TURNS = 20
MAX_CHARACTERS = 32_000
MAX_TOTAL_CHARACTERS = 32_000_000
_TEXT_FIELDS = ("instruction", "prompt", "question", "text")
PROMPT_FIELDS = ("turns", *_TEXT_FIELDS)
_HEADERS = [{field} for field in ("prompt", *PROMPT_FIELDS)]


@dataclass(frozen=True)
class PromptRow:
    turns: tuple[str, ...]
    persona: str = ""
    bot_name: str = ""
    category: str = ""

    @property
    def characters(self) -> int:
        return sum(map(len, (*self.turns, self.persona)))


def read_prompts(path: FilePath, *, name: str) -> list[PromptRow]:
    """Raises `FormatError`, which names the file, the row and the cause."""
    prompts: list[PromptRow] = []
    characters = 0
    for _, _, prompt in prompt_records(path, name=name):
        prompts.append(prompt)
        characters += prompt.characters
        limit_size(len(prompts), characters, name=name)
    return prompts


def prompt_records(path: FilePath, *, name: str) -> Iterator[tuple[int, Fields, PromptRow]]:
    """Each row's number, its fields and its prompt. The caller limits their size."""
    row = None
    for row, fields, _ in read_records(path, name=name, headers=_HEADERS):
        try:
            yield row, fields, _prompt(fields)
        except FormatError as error:
            raise error.at(name, row) from None
    if row is None:
        raise FormatError("holds no prompts", file=name)


def limit_size(prompts: int, characters: int, *, name: str) -> None:
    if prompts > MAX_PROMPTS or characters > MAX_TOTAL_CHARACTERS:
        limit = f"{MAX_PROMPTS:,} prompts or {MAX_TOTAL_CHARACTERS:,} characters"
        raise FormatError(f"holds more than the limit of {limit}", file=name)


def clean_text(text: str) -> str:
    return storable(text.replace("\0", "")).replace("\r\n", "\n").replace("\r", "\n").strip()


def _prompt(fields: Fields) -> PromptRow:
    return PromptRow(
        turns=turns_of(fields),
        persona=persona_of(fields),
        bot_name=_optional(fields, ("bot_name", "character"), 200),
        category=_optional(fields, ("category", "dataset"), 200),
    )


def persona_of(fields: Fields) -> str:
    return _optional(fields, ("persona", "memory", "system"), MAX_CHARACTERS)


def turns_of(fields: Fields) -> tuple[str, ...]:
    field = first_filled(fields, PROMPT_FIELDS)
    if field is None:
        raise FormatError(f"has no prompt; put it in one of {', '.join(PROMPT_FIELDS)}")
    turns = nested(fields[field], list, field) if field == "turns" else [fields[field]]
    if field == "turns":
        turns = [_content(turn) for turn in turns]
    if not 1 <= len(turns) <= MAX_TURNS or any(map(is_empty, turns)):
        raise bad_value(field, turns, f"not 1 to {MAX_TURNS} messages with text in each")
    # Alpaca's own data keeps what an instruction works on in a field apart.
    if field == "instruction" and (given := _optional(fields, ("input",), MAX_CHARACTERS)):
        turns = [f"{_text(turns[0], field, MAX_CHARACTERS)}\n\n{given}"]
    return tuple(_text(turn, field, MAX_CHARACTERS) for turn in turns)


def _content(turn: Any) -> Any:
    """MT-bench gives a turn as text, and Arena-Hard as an object."""
    if not isinstance(turn, dict):
        return turn
    if turn.get("role", "user") != "user":
        raise bad_value("a turn's role", turn["role"], "but turns hold only the user's messages")
    return turn.get("content")


def _optional(fields: Fields, names: tuple[str, ...], limit: int) -> str:
    field = first_filled(fields, names)
    return _text(fields[field], field, limit) if field else ""


def _text(value: Any, field: str, limit: int) -> str:
    text = clean_text(value) if isinstance(value, str) else label(value, field)
    if len(text) > limit:
        raise bad_value(field, text, f"over the limit of {limit:,} characters")
    return text
