"""One spelling for each category, tag and language, so that none has two leaderboards."""

import unicodedata
from collections.abc import Iterable

from ratings.formats.limits import MAX_NAME_CHARACTERS

MAX_TAGS = 10
MAX_TAG_CHARACTERS = 64


def fold(label: str) -> str:
    folded = unicodedata.normalize("NFC", " ".join(label.split()).casefold())
    return folded[:MAX_NAME_CHARACTERS].rstrip()


def split_tags(tags: str | Iterable[str]) -> list[str]:
    """Folded, sorted and distinct. A comma always parts two tags."""
    text = tags if isinstance(tags, str) else ",".join(tags)
    return sorted({fold(tag) for tag in text.split(",")} - {""})


def is_tag(tag: str) -> bool:
    return len(tag) <= MAX_TAG_CHARACTERS and tag.isprintable()
