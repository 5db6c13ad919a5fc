from typing import Any

from django import forms

from arena.battles.characters.card_files import MAX_CARD_BYTES
from arena.battles.characters.cards import DEFAULT_CATEGORY
from arena.battles.characters.editing import MAX_LENGTHS
from arena.core.web.forms import EditForm


def _field(name: str, help_text: str, *, rows: int = 0, **attrs: Any) -> forms.CharField:
    """`editing` checks the values."""
    attrs |= {"dir": "auto", "maxlength": MAX_LENGTHS[name]}
    widget = forms.Textarea(attrs | {"rows": rows}) if rows else forms.TextInput(attrs)
    return forms.CharField(required=name == "name", help_text=help_text, widget=widget)


class CharacterForm(EditForm):
    name = _field("name", "")
    category = _field("category", "Each category has its own leaderboard.", list="categories")
    description = _field("description", "What voters read in the gallery.", rows=2)
    memory = _field(
        "memory", "What the models are told. {{char}} and {{user}} stand for the names.", rows=7
    )
    example_dialogue = _field(
        "example_dialogue", "Lines that begin with {{user}}: or {{char}}:", rows=5
    )
    first_message = _field("first_message", "How it greets the voter.", rows=3)
    credit = _field("credit", "Who wrote it. Shown in the gallery.")
    slug = _field("slug", "Its name in links. Left empty, it is made from the name.")
    enabled = forms.BooleanField(label="Offer it in the gallery", required=False, initial=True)


class CardForm(forms.Form):
    file = forms.FileField(
        label="Card file",
        help_text=f"Character Card V1, V2 or V3, as PNG or JSON, up to {MAX_CARD_BYTES >> 20} MiB.",
        widget=forms.FileInput({"accept": ".png,.json", "data-max-bytes": MAX_CARD_BYTES}),
    )
    category = _field("category", "", list="categories", placeholder=DEFAULT_CATEGORY)
