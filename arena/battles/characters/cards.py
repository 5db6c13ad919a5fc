"""From a Character Card (V1, V2, V3 or Pygmalion's) to a character."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.core.files.uploadedfile import UploadedFile
from django.utils.text import Truncator

from arena.accounts.models import User
from arena.battles.characters.card_files import MAX_CARD_BYTES, CardError, read_card
from arena.battles.characters.editing import MAX_LENGTHS, create_character
from arena.battles.characters.macros import fill_in, without_comments
from arena.battles.models import Character
from arena.core.database import write_transaction
from arena.core.errors import Conflict, InvalidInput

DEFAULT_CATEGORY = "roleplay"
# A form's other fields travel with the file.
MAX_BODY_BYTES = MAX_CARD_BYTES + 2**16

_SPECS = ("chara_card_v2", "chara_card_v3")
_MACROS = {"<bot>": "{{char}}", "<char>": "{{char}}", "<user>": "{{user}}", "{{original}}": ""}
_MACRO = re.compile("|".join(map(re.escape, _MACROS)), re.IGNORECASE | re.ASCII)
_CHAR = re.compile(r"\{\{char\}\}", re.IGNORECASE | re.ASCII)
_DECORATOR = re.compile(r"^[ \t]*@@@?([a-z_]+)\b(.*)\n?", re.MULTILINE)
_WHEN = ("after", "every")
_PYGMALION = {
    "char_name": "name",
    "char_persona": "description",
    "world_scenario": "scenario",
    "char_greeting": "first_mes",
    "example_dialogue": "mes_example",
}
_SOURCES = {
    "name": "name",
    "description": "creator_notes",
    "memory": "description (with its personality, scenario, system prompt and lorebook)",
    "example_dialogue": "mes_example",
    "first_message": "first_mes",
    "credit": "creator",
}
_KINDS = {str: "text", list: "a list", dict: "an object", bool: "true or false", type(None): "null"}


@dataclass(frozen=True)
class Card:
    fields: dict[str, str]
    unused: list[str]


def import_card(
    file: UploadedFile, *, category: str = "", actor: User | None
) -> tuple[Character, list[str]]:
    """The new character, and the parts of the card that battles do not use."""
    try:
        card = parse_card(read_card(file.read(MAX_CARD_BYTES + 1)))
    except CardError as error:
        raise InvalidInput({"file": str(error)}) from None
    with write_transaction():
        try:
            fields = {**card.fields, "category": category or DEFAULT_CATEGORY}
            character = create_character(fields, actor=actor)
        except InvalidInput as refusal:
            raise _in_the_cards_terms(refusal.faults) from None
        persona = ("name", "memory", "example_dialogue", "first_message")
        twins = Character.objects.filter(**{name: getattr(character, name) for name in persona})
        if twin := twins.exclude(pk=character.pk).first():
            raise Conflict(f"This card is already here, as {twin.slug}.")
    return character, card.unused


def parse_card(document: Any) -> Card:
    data = _data(document)
    name = _text(data, "name")
    if not name:
        raise CardError("The card has no name. Is this a character card?")
    description, personality = _text(data, "description"), _text(data, "personality")
    scenario, first_message = _text(data, "scenario"), _text(data, "first_mes")
    entries = _lorebook(data)
    nickname = " ".join(_text(data, "nickname").split())[: MAX_LENGTHS["name"]]
    memory = [
        _text(data, "system_prompt"),
        description,
        personality and f"Personality: {personality}",
        scenario and f"Scenario: {scenario}",
        *(text for text, is_constant in entries if is_constant),
        _text(data, "post_history_instructions"),
    ]
    if not any(memory) and not first_message:
        raise CardError("The card has no description, personality, scenario or first_mes.")
    examples = re.split("<start>", _text(data, "mes_example"), flags=re.IGNORECASE)
    notes = _text(_part(data, "creator_notes_multilingual", dict) or {}, "en")
    shown = notes or _text(data, "creator_notes") or personality or description
    fields = {
        "name": name,
        "description": _blurb(shown, nickname or name),
        "memory": "\n\n".join(filter(None, memory)),
        "example_dialogue": "\n\n".join(filter(None, map(str.strip, examples))),
        "first_message": first_message,
        "credit": _text(data, "creator")[: MAX_LENGTHS["credit"]],
    }
    if nickname:
        for field in ("memory", "example_dialogue", "first_message"):
            # A text past its limit is refused anyway, and could grow tenfold.
            if len(fields[field]) <= 10 * MAX_LENGTHS[field]:
                fields[field] = _CHAR.sub(lambda _: nickname, fields[field])
    unused = {
        "alternate greetings": data.get("alternate_greetings"),
        "lorebook entries that need a keyword": not all(is_constant for _, is_constant in entries),
    }
    return Card(fields, [part for part, is_there in unused.items() if is_there])


def _data(document: Any) -> Mapping[str, Any]:
    if not isinstance(document, dict):
        raise CardError(f"The card is {_kind(document)}, not a JSON object.")
    spec = document.get("spec")
    if spec is None and not isinstance(document.get("data"), dict):
        # Some editors write both sets of names.
        older = {new: _part(document, old, str) for old, new in _PYGMALION.items()}
        return document | {name: text for name, text in older.items() if not document.get(name)}
    if spec is not None and spec not in _SPECS:
        raise CardError(f"The card's spec is {ascii(spec)[:40]}, not {' or '.join(_SPECS)}.")
    if (data := _part(document, "data", dict)) is None:
        raise CardError(f"A {spec} card keeps its fields in data, which is missing.")
    return data


def _lorebook(data: Mapping[str, Any]) -> list[tuple[str, bool]]:
    """The text of each entry that can apply, in order, and whether it always does."""
    entries = _part(_part(data, "character_book", dict) or {}, "entries", list) or []
    if not all(isinstance(entry, dict) for entry in entries):
        raise CardError("An entry of the card's character_book is not an object.")
    lore = []
    for entry in sorted(entries, key=_insertion_order):
        text = _text(entry, "content")
        rules = {word: value.strip() for word, value in reversed(_DECORATOR.findall(text))}
        is_forced = "activate" in rules
        # Battles open with the first greeting only.
        is_off = "dont_activate" in rules or rules.get("is_greeting", "0") != "0"
        waits = any(rules.get(f"activate_only_{when}", "1") not in ("0", "1") for when in _WHEN)
        if entry.get("enabled") is not False and (is_forced or not is_off):
            is_constant = is_forced or (entry.get("constant") is True and not waits)
            lore.append((_DECORATOR.sub("", text).strip(), is_constant))
    return lore


def _insertion_order(entry: Mapping[str, Any]) -> float:
    order = entry.get("insertion_order")
    return order if isinstance(order, int | float) else 0


def _text(data: Mapping[str, Any], field: str) -> str:
    text = _part(data, field, str) or ""
    return without_comments(_MACRO.sub(lambda found: _MACROS[found[0].lower()], text)).strip()


def _part(data: Mapping[str, Any], field: str, kind: type) -> Any:
    value = data.get(field)
    if value is not None and not isinstance(value, kind):
        raise CardError(f"The card's {field} is {_kind(value)}, not {_KINDS[kind]}.")
    return value


def _kind(value: Any) -> str:
    return _KINDS.get(type(value), "a number")


def _blurb(text: str, name: str) -> str:
    limit = MAX_LENGTHS["description"]
    filled = fill_in(text[: 4 * limit], char=name[:limit], user="you")
    # Truncator does not count combining marks.
    return Truncator(" ".join(filled.split())).chars(limit)[:limit]


def _in_the_cards_terms(faults: Mapping[str, list[str]]) -> InvalidInput:
    of_card = [
        f"The card's {_SOURCES[name]}: {faults[name][0]}" for name in _SOURCES if name in faults
    ]
    others = {name: fault for name, fault in faults.items() if name not in _SOURCES}
    return InvalidInput({**others, "file": of_card} if of_card else others)
