"""The board's filters in a query. `SliceForm` checks them; this puts them in the schema."""

from typing import Any

from rest_framework import serializers

from arena.api.common.parsing import StrictSerializer
from arena.leaderboard.slices.forms import FILTERS, SliceForm

_MOMENT = "A day or a time in ISO 8601, in UTC unless it says otherwise."


def _filter(help_text: str, **options: Any) -> serializers.CharField:
    return serializers.CharField(required=False, allow_blank=True, help_text=help_text, **options)


class SliceQuery(StrictSerializer):
    """Its values hold a `slice` in place of these fields. Unknown parameters are refused."""

    category = _filter("Only the votes of this category, in any letter case.", max_length=200)
    tag = _filter("Only the votes with this tag.")
    language = _filter("Only the votes on prompts in this language, such as `en`.")
    topic = _filter("Only the votes on prompts that the judge gave this topic.")
    since = _filter(f"Only the votes from then on. {_MOMENT}")
    until = _filter(f"Only the votes up to then. {_MOMENT} A day counts whole.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        form = SliceForm(attrs)
        if not form.is_valid():
            raise serializers.ValidationError(
                {name: list(map(str, found)) for name, found in form.errors.items()}
            )
        return {name: attrs[name] for name in attrs.keys() - FILTERS} | {"slice": form.slice()}
