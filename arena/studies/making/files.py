"""Reading prompts and outputs, and matching each output to its prompt."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from django.core.files.uploadedfile import UploadedFile

from arena.core.errors import InvalidInput
from arena.evaluations.models import OutputSet, PromptSet
from arena.evaluations.sets.library import on_disk, prompt_key, stem_of
from arena.evaluations.sets.prompt_files import (
    PROMPT_FIELDS,
    PromptRow,
    clean_text,
    limit_size,
    persona_of,
    prompt_records,
    turns_of,
)
from ratings.formats.containers.records import read_records
from ratings.formats.errors import FormatError, bad_value, printable
from ratings.formats.fields import Fields
from ratings.formats.values import first_filled, label, model_name, nested

MAX_MODELS = 100
MAX_ANSWERS = 200_000
MAX_ROWS = 250_000
MAX_REPLY_CHARACTERS = 100_000
MAX_TOTAL_CHARACTERS = 200_000_000
ROWS_NAMED = 20
_ID_FIELDS = ("question_id", "prompt_id", "id")
_REPLY_FIELDS = ("output", "response", "answer", "reply", "completion", "result", "choices")
_MODEL_FIELDS = ("generator", "model_name", "model_id", "model")
_HEADERS = [
    {prompt, reply}
    for prompt in ("prompt", *PROMPT_FIELDS, *_ID_FIELDS)
    for reply in (*_REPLY_FIELDS, "output_1")
]


@dataclass
class Prompts:
    """`numbers` says where each prompt stands in `source`. The mappings lead to places."""

    source: str
    from_outputs: bool = False
    rows: list[PromptRow] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)
    by_key: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    by_whole: dict[tuple[str, ...], int] = field(default_factory=dict)
    by_id: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))

    def add(self, prompt: PromptRow, number: int) -> None:
        self.by_key[prompt_key(prompt.turns[0])].append(len(self.rows))
        self.by_whole[_whole(prompt.persona, prompt.turns)] = len(self.rows)
        self.rows.append(prompt)
        self.numbers.append(number)

    def answered_by(self, fields: Fields) -> list[int]:
        """By the prompt's text if the row has one, so that an id cannot hide a changed prompt."""
        name = first_filled(fields, (*PROMPT_FIELDS, *_ID_FIELDS))
        if name is None:
            raise FormatError("names no prompt; put it in one of prompt, instruction, id")
        turns = turns_of(fields) if name in PROMPT_FIELDS else ()
        places = self.by_key.get(prompt_key(turns[0]), []) if turns else []
        if not places:
            places = list(self.by_id.get(_short(fields[name]), ()))
            if len(places) > 1:
                raise bad_value(name, fields[name], f"the id of several prompts in {self.source}")
        if len(places) <= 1:
            return places
        # Several prompts start alike. The row's id or the rest of its prompt may say which it is.
        if len(named := self.by_id.get(_id_of(fields), set()).intersection(places)) == 1:
            return list(named)
        place = self.by_whole.get(_whole(persona_of(fields), turns))
        return places if place is None else [p for p in places if self.rows[p] == self.rows[place]]

    def keep_shared_persona(self, place: int, fields: Fields) -> None:
        """System texts that differ between the files are what is compared, so none is shown."""
        row = self.rows[place]
        if self.from_outputs and row.persona and persona_of(fields) not in ("", row.persona):
            self.rows[place] = replace(row, persona="")


def prompts_of_file(upload: UploadedFile, *, from_outputs: bool) -> Prompts:
    """A prompt that is repeated, as in a file of several models' outputs, counts once."""
    prompts, characters = Prompts(str(upload.name), from_outputs), 0
    with on_disk(upload) as path:
        try:
            for number, fields, prompt in prompt_records(path, name=prompts.source):
                if (key := _whole(prompt.persona, prompt.turns)) not in prompts.by_whole:
                    category = prompt.category or _short(fields.get("type"))
                    prompts.add(replace(prompt, category=category), number)
                    characters += prompt.characters
                    limit_size(len(prompts.rows), characters, name=prompts.source)
                if name := _id_of(fields):
                    prompts.by_id[name].add(prompts.by_whole[key])
                _limit_rows(number, prompts.source)
        except FormatError as error:
            raise InvalidInput({"outputs" if from_outputs else "prompts": str(error)}) from None
    return prompts


def prompts_of_set(prompt_set: PromptSet) -> Prompts:
    prompts = Prompts(prompt_set.name)
    for number, (turns, persona) in enumerate(
        prompt_set.prompts.values_list("turns", "persona"), 1
    ):
        prompts.add(PromptRow(tuple(turns), persona), number)
    return prompts


class Outputs:
    """Each model's replies by the place of their prompt, and the rows that found no prompt."""

    def __init__(self, prompts: Prompts) -> None:
        self.prompts = prompts
        self.by_model: dict[str, dict[int, list[str]]] = {}
        self._strays: dict[str, list[int]] = defaultdict(list)
        self._characters = 0

    def add_file(self, upload: UploadedFile) -> None:
        source, number = str(upload.name), None
        with on_disk(upload) as path:
            try:
                for number, fields, _ in read_records(path, name=source, headers=_HEADERS):
                    _limit_rows(number, source)
                    if not (places := self.prompts.answered_by(fields)):
                        self._strays[source].append(number)
                    for place in places:
                        self.prompts.keep_shared_persona(place, fields)
                    for model, texts in _replies(fields, stem_of(upload)):
                        self._add(model, places, texts)
                if number is None:
                    raise FormatError("holds no outputs")
            except FormatError as error:
                placed = error if error.file else error.at(source, number)
                raise InvalidInput({"outputs": str(placed)}) from None

    def add_set(self, stored: OutputSet) -> None:
        if stored.name in self.by_model:
            raise InvalidInput({"output_sets": f"Two of the models are called {stored.name}."})
        rows = stored.outputs.order_by("pk").values_list("key", "text")
        for number, (key, text) in enumerate(rows.iterator(), 1):
            if not (places := self.prompts.by_key.get(key, [])):
                self._strays[stored.name].append(number)
            try:
                self._add(stored.name, places, [text])
            except FormatError as error:
                raise InvalidInput({"output_sets": str(error.at(stored.name, number))}) from None

    def mismatches(self) -> list[str]:
        lines = [
            f"{source}, {_rows(numbers)}: no such prompt in {self.prompts.source}."
            for source, numbers in self._strays.items()
        ]
        for model, texts in self.by_model.items():
            lacking = [n for place, n in enumerate(self.prompts.numbers) if place not in texts]
            if lacking:
                lines.append(f"{self.prompts.source}, {_rows(lacking)}: no output from {model}.")
        return list(map(printable, lines))

    def _add(self, model: str, places: Sequence[int], texts: list[str]) -> None:
        known = self.by_model.setdefault(model, {})
        self._characters += sum(map(len, texts)) * len(places)
        if max(map(len, texts)) > MAX_REPLY_CHARACTERS:
            raise FormatError(f"has a reply over the limit of {MAX_REPLY_CHARACTERS:,} characters")
        if len(self.by_model) > MAX_MODELS or self._characters > MAX_TOTAL_CHARACTERS:
            limit = f"{MAX_MODELS} models or {MAX_TOTAL_CHARACTERS:,} characters"
            raise FormatError(f"takes the study past the limit of {limit}")
        for place in places:
            if known.setdefault(place, texts) != texts:
                raise FormatError(
                    f"gives {model} a second, different output for a prompt; "
                    "keep one, or give each model a name of its own"
                )


def _whole(persona: str, turns: Sequence[str]) -> tuple[str, ...]:
    return persona, *map(prompt_key, turns)


def _id_of(fields: Fields) -> str:
    name = first_filled(fields, _ID_FIELDS)
    return _short(fields[name]) if name else ""


def _limit_rows(number: int, source: str) -> None:
    """Repeated and stray rows count towards no other limit."""
    if number > MAX_ROWS:
        raise FormatError(f"holds more than the limit of {MAX_ROWS:,} rows", file=source)


def _replies(fields: Fields, file_name: str) -> Iterator[tuple[str, list[str]]]:
    if "output_1" in fields:  # AlpacaEval's annotations hold two models.
        for side in "12":
            name = fields.get(f"generator_{side}") or f"{file_name} {side}"
            yield _name(name), [_text(fields.get(f"output_{side}"))]
        return
    reply = next((name for name in _REPLY_FIELDS if name in fields), None)
    if reply is None:
        raise FormatError(f"has no output; put it in one of {', '.join(_REPLY_FIELDS[:-1])}")
    # Beside a model's number, `name` is the model's. Alone, it may be the prompt's.
    numbered = _short(fields.get("model")).isdigit()
    named = first_filled(fields, ("name", *_MODEL_FIELDS) if numbered else _MODEL_FIELDS)
    texts = _choice(fields[reply]) if reply == "choices" else [fields[reply]]
    yield _name(fields[named] if named else file_name), list(map(_text, texts))


def _choice(value: Any) -> list[Any]:
    """MT-bench's and Arena-Hard's answers."""
    first = next(iter(nested(value, list, "choices")), None)
    turns = first.get("turns") if isinstance(first, dict) else None
    if not turns or not isinstance(turns, list):
        raise bad_value("choices", value, "with no turns")
    return [turn.get("content") if isinstance(turn, dict) else turn for turn in turns]


def _name(value: Any) -> str:
    name = model_name(value, "the model's name")
    if len(name) > 200 or not name.isprintable():
        raise bad_value("the model's name", name, "not one line of up to 200 characters")
    return name


def _text(value: Any) -> str:
    return clean_text(value) if isinstance(value, str) else label(value, "output")


def _short(value: Any) -> str:
    return label(value, "")[:200] if isinstance(value, str | int | float) else ""


def _rows(numbers: Sequence[int]) -> str:
    more = f" and {len(numbers) - ROWS_NAMED:,} more" if len(numbers) > ROWS_NAMED else ""
    return f"row{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:ROWS_NAMED]))}{more}"
