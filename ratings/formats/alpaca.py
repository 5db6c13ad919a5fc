"""AlpacaEval's outputs and annotations files."""

import json
import os
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from typing import TypeVar

from ratings.formats.containers.records import FilePath, read_records
from ratings.formats.errors import FormatError, bad_value
from ratings.formats.fields import Fields
from ratings.formats.layouts.arenas import preference
from ratings.formats.values import is_empty, label, whole_text

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Output:
    instruction: str
    output: str
    generator: str = ""
    dataset: str = ""


@dataclass(frozen=True, slots=True)
class Annotation:
    """Side 1 is the baseline and side 2 the model. `preference` runs from 1 to 2."""

    instruction: str
    output_1: str
    output_2: str
    preference: float | None
    generator_1: str = ""
    generator_2: str = ""
    annotator: str = ""
    dataset: str = ""


def read_outputs(path: FilePath, *, name: str | None = None) -> list[Output]:
    return _read(path, name, {"instruction", "output"}, _output)


def read_annotations(path: FilePath, *, name: str | None = None) -> list[Annotation]:
    return _read(path, name, {"preference"}, _annotation)


def dump_outputs(outputs: Iterable[Output]) -> str:
    return json.dumps([asdict(output) for output in outputs], indent=2)


def dump_annotations(annotations: Iterable[Annotation]) -> str:
    return json.dumps([asdict(annotation) for annotation in annotations], indent=2)


def _read(
    path: FilePath, name: str | None, required: set[str], convert: Callable[[Fields], T]
) -> list[T]:
    name = name or os.fspath(path)
    items = []
    for row, fields, _ in read_records(path, name=name, headers=[required]):
        try:
            if missing := required - fields.keys():
                raise bad_value(min(missing), None, "")
            items.append(convert(fields))
        except FormatError as error:
            raise error.at(name, row) from None
    if not items:
        raise FormatError("holds no rows", file=name)
    return items


def _output(fields: Fields) -> Output:
    if is_empty(fields.get("instruction")):
        raise bad_value("instruction", None, "")
    names = (label(fields.get(field), field) for field in ("generator", "dataset"))
    return Output(_text(fields, "instruction"), _text(fields, "output"), *names)


def _annotation(fields: Fields) -> Annotation:
    names = ("generator_1", "generator_2", "annotator", "dataset")
    return Annotation(
        instruction=_text(fields, "instruction"),
        output_1=_text(fields, "output_1"),
        output_2=_text(fields, "output_2"),
        preference=preference(fields),
        **{field: label(fields.get(field), field) for field in names},
    )


def _text(fields: Fields, field: str) -> str:
    value = fields.get(field)
    return whole_text(value) if isinstance(value, str) else label(value, field)
