"""Who voted, when and on what. Layouts differ here only in the names of their fields."""

import hmac
import ipaddress
import re
from datetime import datetime
from typing import Any

from ratings.formats import limits
from ratings.formats.errors import FormatError
from ratings.formats.fields import Fields
from ratings.formats.labels import MAX_TAGS, is_tag, split_tags
from ratings.formats.values import first_filled, is_empty, label, moment, nested, truth

_VOTER = ("voter", "judge", "worker", "user_id", "visitor_id", "visitor_uuid", "annotator", "ip")
_TIME = ("tstamp", "timestamp", "created_at", "date", "time")
_CATEGORY = ("category", "selected_category", "dataset")
_ID = ("id", "question_id", "conversation_pair_id")
_TAGS = {"math_v0.1": "math", "creative_writing_v0.1": "creative_writing"}
_IPV4 = re.compile(r"(?<![\d.])(?:\d{1,3}\.){3}\d{1,3}(?![\d.])")
_MAYBE_IPV6 = re.compile(r"[0-9A-Fa-f:]{3,}")
_QUOTED = re.compile(r"""(['"])(.*?)\1""")
_LONGEST_TAGS = 10_000

PSEUDONYM_PREFIX = "anon-"
DETAIL_FIELDS = frozenset(
    {*_VOTER, *_TIME, *_CATEGORY, *_ID, "is_code", "category_tag", "excluded_reason"}
    | {"tags", "language", "lang", "topic", "voter_network"}
)


def _first_label(fields: Fields, names: tuple[str, ...]) -> str:
    name = first_filled(fields, names)
    return label(fields[name], name) if name else ""


def voter(fields: Fields, salt: bytes) -> str:
    return _private_name(fields, _VOTER, salt)


def network(fields: Fields, salt: bytes) -> str:
    return _private_name(fields, ("voter_network",), salt)


def _private_name(fields: Fields, names: tuple[str, ...], salt: bytes) -> str:
    for name in names:
        if name in fields and (text := label(fields[name], name)):
            private = name == "ip" or len(text) > limits.MAX_NAME_CHARACTERS or holds_address(text)
            return pseudonym(text, salt) if private else text
    return ""


def holds_address(text: str) -> bool:
    """FastChat's cleaned files call a voter `arena_user_` and the address, unless told not to."""
    if "." in text and _IPV4.search(text):
        return True
    return text.count(":") >= 2 and any(map(_is_ipv6, _MAYBE_IPV6.findall(text)))


def _is_ipv6(text: str) -> bool:
    try:
        ipaddress.IPv6Address(text)
    except ValueError:
        return False
    return True


def pseudonym(text: str, salt: bytes) -> str:
    return PSEUDONYM_PREFIX + hmac.digest(salt, text.encode(), "sha256").hex()[:20]


def time(fields: Fields) -> datetime | None:
    name = first_filled(fields, _TIME)
    return moment(fields[name], name) if name else None


def category(fields: Fields) -> str:
    if named := _first_label(fields, _CATEGORY):
        return named[: limits.MAX_NAME_CHARACTERS].rstrip()
    if "is_code" not in fields and "category_tag" not in fields:
        return ""
    if not is_empty(fields.get("is_code")) and truth(fields["is_code"], "is_code"):
        return "coding"
    tags = fields.get("category_tag")
    # pandas writes this column into CSV as Python text, which is not worth refusing a file for.
    if isinstance(tags, dict) or (isinstance(tags, str) and tags.startswith('{"')):
        tags = nested(tags, dict, "category_tag")
        for classifier, tag in _TAGS.items():
            if nested(tags.get(classifier), dict, classifier).get(tag) is True:
                return tag
    return ""


def tags(fields: Fields) -> tuple[str, ...]:
    """From a list or a comma-separated text. What is no tag costs the file no vote."""
    value = fields.get("tags")
    if not value:
        return ()
    if isinstance(value, str):
        value = _listed(value[:_LONGEST_TAGS].strip())
    if not isinstance(value, list):
        return ()
    names = split_tags(label(each, "tags") for each in value if isinstance(each, str))
    return tuple(filter(is_tag, names))[:MAX_TAGS]


def _listed(text: str) -> list[Any]:
    """A table holds a list as JSON, or as pandas prints it."""
    if not (text.startswith(("[", "{")) and text.endswith(("]", "}"))):
        return [text]
    try:
        return nested(text, list, "tags")
    except FormatError:
        return [name for _, name in _QUOTED.findall(text)] if text.startswith("[") else []


def short_text(fields: Fields, names: tuple[str, ...]) -> str:
    """The first of these fields that holds a text."""
    for name in names:
        if isinstance(value := fields.get(name), str) and (text := label(value, name)):
            return text[: limits.MAX_NAME_CHARACTERS].rstrip()
    return ""


def source_id(fields: Fields) -> tuple[str, bool]:
    """The row's id, and whether it names only the question."""
    name = first_filled(fields, _ID)
    return label(fields[name], name) if name else "", name == "question_id"


def excluded_reason(fields: Fields) -> str:
    reason = fields.get("excluded_reason")
    return label(reason, "excluded_reason")[: limits.MAX_NAME_CHARACTERS] if reason else ""
