import json
from collections.abc import Collection
from uuid import UUID

from arena.core.errors import InvalidInput


class Frame:
    """One JSON object from the page. Reading a field checks it."""

    def __init__(self, data: str | None) -> None:
        try:
            self._fields = json.loads(data or "")
        except (ValueError, RecursionError):
            self._fields = None
        if not isinstance(self._fields, dict):
            raise InvalidInput({"frame": "A frame must be a JSON object, sent as text."})

    def text(self, name: str) -> str:
        value = self._fields.get(name, "")
        if not isinstance(value, str):
            raise InvalidInput({name: f"The {name} must be text."})
        return value

    def choice(self, name: str, options: Collection[str], default: str = "") -> str:
        value = self.text(name) or default
        if value not in options:
            raise InvalidInput({name: f"The {name} must be one of {', '.join(options)}."})
        return value

    def number(self, name: str) -> int | None:
        value = str(self._fields.get(name, ""))
        if value and not (value.isdecimal() and len(value) < 19):
            raise InvalidInput({name: f"The {name} must be a whole number."})
        return int(value) if value else None

    def uuid(self, name: str) -> UUID:
        try:
            return UUID(self.text(name))
        except ValueError:
            raise InvalidInput({name: f"The {name} must be a battle's id."}) from None
