from collections.abc import Iterable

from arena.core.errors import InvalidInput
from ratings.formats.labels import MAX_TAG_CHARACTERS, MAX_TAGS, is_tag, split_tags


def checked_text(field: str, text: str, *, max_length: int, required: bool = True) -> str:
    """What a voter typed, trimmed and fit for any database."""
    text = text.replace("\r\n", "\n").strip()
    if required and not text:
        raise InvalidInput({field: "Write something first."})
    if len(text) > max_length:
        fault = f"This is {len(text):,} characters long; the limit is {max_length:,}."
        raise InvalidInput({field: fault})
    if "\0" in text or text.encode(errors="replace").decode() != text:
        raise InvalidInput({field: "This holds a character that is not text."})
    return text


def checked_tags(tags: str | Iterable[str], *, field: str = "tags") -> str:
    """A list or a comma-separated text, as it is stored: in lower case, joined by commas."""
    names = split_tags(tags)
    if len(names) > MAX_TAGS:
        raise InvalidInput({field: f"These are {len(names):,} tags; the limit is {MAX_TAGS}."})
    if not all(map(is_tag, names)):
        raise InvalidInput({field: f"A tag has at most {MAX_TAG_CHARACTERS} printable characters."})
    return ",".join(names)
