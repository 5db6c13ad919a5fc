"""Services name fields as the API does. A page says the same in the words that it shows."""

import re
from collections.abc import Mapping

from django import forms

# Braces and quotes hold what the user typed, or must type.
_API_NAME = re.compile(r"""(?<![\w{'"/.-])[a-z]+(?:_[a-z]+)+(?![\w}'"/-]|\.\w)""")
_PLAIN = {
    r"Input should be ": "This must be ",
    r"String should have (at \w+ \d+ characters?)": r"Use \1",
    r"(?:List|Tuple|Dictionary) should have (at \w+ \d+) items? after.*": r"Give \1.",
    r"The type \w+ needs this field": "This field is required",
    r"The type \w+ runs on": "This kind of submission runs on",
}


def labels_of(fields: Mapping[str, forms.Field]) -> dict[str, str]:
    """By the last part of each field's name, which is what messages use."""
    return {name.rpartition(".")[2]: str(each.label) for name, each in fields.items() if each.label}


def in_page_words(message: str, labels: Mapping[str, str]) -> str:
    for pattern, plain in _PLAIN.items():
        message = re.sub(f"^{pattern}", plain, message)
    return _API_NAME.sub(
        lambda name: f"“{labels[name[0]]}”" if name[0] in labels else name[0], message
    )
