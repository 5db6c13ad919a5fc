"""Adding prompt sets and stored outputs."""

import hashlib
import json
import re
import tempfile
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

from django.core.files.uploadedfile import UploadedFile
from django.db.models import Max

from arena.accounts.access import require_operator
from arena.accounts.models import User
from arena.core.audit import record_action
from arena.core.database import write_transaction
from arena.core.errors import InvalidInput
from arena.evaluations.models import Kind, Output, OutputSet, Prompt, PromptSet
from arena.evaluations.running.locking import evaluations_lock
from arena.evaluations.sets.prompt_files import MAX_PROMPTS, PromptRow, clean_text, read_prompts
from ratings.formats.alpaca import read_outputs
from ratings.formats.errors import FormatError, bad_value

S = TypeVar("S", PromptSet, OutputSet)

MAX_UPLOAD_BYTES = 32 * 2**20
_BUILT_IN = {
    Kind.WIN_RATE: "ringside-instructions",
    Kind.SAFETY: "ringside-safety",
    Kind.CHARACTER: "ringside-characters",
}
_NAME = re.compile(r"\w[\w .()-]{0,59}")
_EXTENSIONS = re.compile(r"(\.(csv|tsv|txt|json|jsonl|ndjson|parquet|xlsx|gz))+$", re.IGNORECASE)


def add_prompt_set(
    upload: UploadedFile, *, name: str = "", public: bool = False, actor: User | None
) -> PromptSet:
    """The same name and content again gives the same set, which stays public if it was."""
    require_operator(actor)
    name = _checked_name(name, upload)
    with on_disk(upload) as path:
        rows = read_prompts(path, name=str(upload.name))
    with evaluations_lock():
        prompt_set = _store_prompts(name, rows)
        record_action(actor, "add prompt set", target=prompt_set)
        return set_public(prompt_set, True, actor=actor) if public else prompt_set


def add_output_set(
    upload: UploadedFile, *, name: str = "", public: bool = False, actor: User | None
) -> OutputSet:
    require_operator(actor)
    name = _checked_name(name, upload)
    with on_disk(upload) as path:
        generator, texts = _read_outputs(path, str(upload.name))
    digest = digest_of([generator, sorted(texts.items())])
    with evaluations_lock():
        if not (outputs := OutputSet.objects.filter(name=name, digest=digest).first()):
            outputs = _next_version(OutputSet, name, digest, size=len(texts), generator=generator)
            rows = (Output(output_set=outputs, key=key, text=text) for key, text in texts.items())
            Output.objects.bulk_create(rows, batch_size=500)
        record_action(actor, "add stored outputs", target=outputs)
        return set_public(outputs, True, actor=actor) if public else outputs


@write_transaction()
def set_public(stored: S, public: bool, *, actor: User | None) -> S:
    """It holds for this version alone."""
    require_operator(actor)
    if type(stored).objects.filter(pk=stored.pk, public=not public).update(public=public):
        change = "private → public" if public else "public → private"
        record_action(actor, f"change {stored._meta.verbose_name}", target=stored, detail=change)
    stored.public = public
    return stored


def built_in_prompts(kind: Kind) -> PromptSet:
    """Stored on first use, and as a new version whenever a release changes the file."""
    name = _BUILT_IN[kind]
    rows, digest = _built_in_file(name)
    if stored := PromptSet.objects.filter(name=name, digest=digest).first():
        return stored
    with evaluations_lock():
        return _store_prompts(name, rows, public=True)


def add_unlisted_prompts(rows: Sequence[PromptRow]) -> PromptSet:
    """A set that nothing else can find or share. Call it in a transaction."""
    return _store_prompts(f"ringside-{uuid4().hex}", rows, listed=False)


def all_prompt_sets() -> list[PromptSet]:
    for kind in _BUILT_IN:
        built_in_prompts(kind)
    return list(PromptSet.objects.all())


def digest_of(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


@cache
def _built_in_file(name: str) -> tuple[list[PromptRow], str]:
    rows = read_prompts(Path(__file__).with_name("builtin") / f"{name}.jsonl", name=name)
    return rows, digest_of([asdict(row) for row in rows])


def _store_prompts(name: str, rows: Sequence[PromptRow], **flags: bool) -> PromptSet:
    digest = digest_of([asdict(row) for row in rows])
    if stored := PromptSet.objects.filter(name=name, digest=digest).first():
        return stored
    has_personas = all(row.persona for row in rows)
    stored = _next_version(
        PromptSet, name, digest, size=len(rows), has_personas=has_personas, **flags
    )
    prompts = (
        Prompt(prompt_set=stored, key=prompt_key(row.turns[0]), **asdict(row)) for row in rows
    )
    Prompt.objects.bulk_create(prompts, batch_size=500)
    return stored


def _next_version(model: type[S], name: str, digest: str, **columns: Any) -> S:
    latest = model.objects.filter(name=name).aggregate(latest=Max("version"))["latest"] or 0
    return model.objects.create(name=name, version=latest + 1, digest=digest, **columns)


def _read_outputs(path: Path, name: str) -> tuple[str, dict[str, str]]:
    outputs = read_outputs(path, name=name)
    if len(outputs) > MAX_PROMPTS:
        raise FormatError(f"holds more than the limit of {MAX_PROMPTS:,} outputs", file=name)
    if len({output.generator for output in outputs}) > 1:
        raise FormatError("names several generators; a baseline is one model", file=name)
    texts: dict[str, str] = {}
    for output in outputs:
        text = clean_text(output.output)
        if texts.setdefault(prompt_key(output.instruction), text) != text:
            raise bad_value("instruction", output.instruction, "which has two outputs").at(name)
    return outputs[0].generator[:200], texts


def prompt_key(instruction: str) -> str:
    """The same for an instruction however a file spaces it."""
    return digest_of(unicodedata.normalize("NFC", clean_text(instruction)).split())


def stem_of(upload: UploadedFile) -> str:
    return _EXTENSIONS.sub("", str(upload.name))


def _checked_name(name: str, upload: UploadedFile) -> str:
    name = name.strip() or stem_of(upload)[:60]
    if not _NAME.fullmatch(name):
        raise InvalidInput({"name": "Use up to 60 letters, digits, spaces, dots and dashes."})
    if name.casefold().startswith("ringside-"):
        raise InvalidInput({"name": "Names that start with ringside- are for the built-in sets."})
    return name


@contextmanager
def on_disk(upload: UploadedFile) -> Iterator[Path]:
    with tempfile.NamedTemporaryFile() as file:
        file.writelines(upload.chunks())
        file.flush()
        try:
            yield Path(file.name)
        except FormatError as error:
            raise InvalidInput({"file": str(error)}) from None
