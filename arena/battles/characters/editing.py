"""Adding, changing and deleting characters."""

from collections.abc import Mapping
from itertools import count
from typing import Any

from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.utils.text import slugify

from arena.accounts.access import require_operator
from arena.accounts.models import User
from arena.battles.models import Character
from arena.battles.texts import checked_text
from arena.core.audit import record_action, record_change
from arena.core.database import write_transaction
from arena.core.errors import InvalidInput, NotFound

MAX_LENGTHS = {
    "name": 100,
    "slug": 60,
    "category": 50,
    "description": 500,
    "memory": 20_000,
    "example_dialogue": 20_000,
    "first_message": 8000,
    "credit": 100,
}
EDITABLE_FIELDS = [*MAX_LENGTHS, "enabled"]
_ONE_LINE = {"name", "category", "credit"}
# `characters/import/` is a route of its own.
_RESERVED_SLUG = "import"
_TAKEN = {"slug": "This one is taken."}


@write_transaction()
def create_character(fields: Mapping[str, Any], *, actor: User | None) -> Character:
    """With no slug, it gets one from its name."""
    require_operator(actor)
    character = _save(Character(), {"name": "", **fields})
    record_action(actor, "create character", target=character.slug)
    return character


@write_transaction()
def update_character(slug: str, changes: Mapping[str, Any], *, actor: User | None) -> Character:
    require_operator(actor)
    character = character_called(slug, lock=True)
    before = {name: getattr(character, name) for name in EDITABLE_FIELDS}
    _save(character, changes)
    after = {name: getattr(character, name) for name in EDITABLE_FIELDS}
    record_change(actor, "change character", target=slug, before=before, after=after)
    return character


@write_transaction()
def delete_character(slug: str, *, actor: User | None) -> None:
    """Its votes stay, in their category."""
    require_operator(actor)
    character_called(slug, lock=True).delete()
    record_action(actor, "delete character", target=slug)


def character_called(slug: str, *, lock: bool = False) -> Character:
    characters = Character.objects.select_for_update() if lock else Character.objects.all()
    if character := characters.filter(slug=slug).first():
        return character
    raise NotFound("There is no such character.")


def categories() -> list[str]:
    named = Character.objects.exclude(category="").values_list("category", flat=True)
    return sorted(set(named), key=str.casefold)


def _save(character: Character, fields: Mapping[str, Any]) -> Character:
    faults: dict[str, Any] = {}
    for name, value in fields.items():
        try:
            setattr(character, name, _checked(name, value))
        except InvalidInput as refusal:
            faults |= refusal.faults
    others = Character.objects.exclude(pk=character.pk)
    taken = {_RESERVED_SLUG, *others.values_list("slug", flat=True)}
    character.slug = character.slug or _free_slug(character.name, taken)
    if character.slug in taken:
        faults |= _TAKEN
    if faults:
        raise InvalidInput(faults)
    # Two spellings of one category would split its leaderboard.
    spellings = {name.casefold(): name for name in others.values_list("category", flat=True)}
    character.category = spellings.get(character.category.casefold(), character.category)
    try:
        with transaction.atomic():
            character.save()
    except IntegrityError:
        raise InvalidInput(_TAKEN) from None
    return character


def _checked(name: str, value: Any) -> Any:
    if name not in MAX_LENGTHS:
        return value
    text = " ".join(value.split()) if name in _ONE_LINE else value
    text = checked_text(name, text, max_length=MAX_LENGTHS[name], required=name == "name")
    if name == "slug":
        try:
            Character._meta.get_field("slug").run_validators(text)
        except ValidationError:
            raise InvalidInput({name: "Use only a-z, A-Z, 0-9, hyphens and underscores."}) from None
    return text


def _free_slug(name: str, taken: set[str]) -> str:
    stem = slugify(name)[:50].strip("-") or "character"
    candidates = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(slug for slug in candidates if slug not in taken)
