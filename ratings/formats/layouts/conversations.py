"""What was said in a battle, and its style."""

import hashlib
import re
from itertools import zip_longest
from typing import Any

from ratings.formats.containers.json_stream import parse_json
from ratings.formats.errors import FormatError, bad_value
from ratings.formats.fields import Fields
from ratings.formats.style import Style, count_style
from ratings.formats.values import amount, first_filled, is_empty, label, nested, whole_text
from ratings.formats.vote import Conversation, Message

_MAX_COUNT = 2**31 - 1
_REPLIES = {"a": ("response_a", "output_1"), "b": ("response_b", "output_2")}
_PROMPT = ("prompt", "question_id", "instruction")
_PROMPT_ID = re.compile("[0-9a-f]{32}")

PROMPT_FIELDS = frozenset({*_PROMPT, "conversation_a"})
STYLE_COLUMNS = {side: [f"{feature}_{side}" for feature in Style._fields] for side in "ab"}
TEXT_AND_STYLE_FIELDS = frozenset(
    {"conversation_a", "conversation_b", "prompt", "instruction", "conv_metadata", "snapshot"}
).union(*_REPLIES.values(), *STYLE_COLUMNS.values())


def conversation(fields: Fields, side: str) -> Conversation | None:
    field = f"conversation_{side}"
    if not is_empty(fields.get(field)):
        return tuple(_message(item, field) for item in nested(fields[field], list, field))
    response, output = _REPLIES[side]
    if output in fields:
        return _exchanges([fields.get("instruction")], [fields[output]])
    if response not in fields:
        return None
    if "winner_tie" in fields:  # Arena 55k has a list in each cell, with an item for each turn.
        return _exchanges(_turns(fields.get("prompt")), _turns(fields[response]))
    return _exchanges([fields.get("prompt")], [fields[response]])


def prompt_id(fields: Fields) -> str:
    """A hash that the votes on one prompt share, in any file. Empty where the prompt is unknown."""
    if PROMPT_FIELDS.isdisjoint(fields):
        return ""
    try:
        text = " ".join(label(_first_prompt(fields), "prompt").split())
    except FormatError:  # A cell that a spreadsheet cut short is no reason to refuse the vote.
        return ""
    if not text or _PROMPT_ID.fullmatch(text):
        return text
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def _first_prompt(fields: Fields) -> str:
    if field := first_filled(fields, _PROMPT):
        turns = _turns(fields[field]) if "winner_tie" in fields else [fields[field]]
        return _content(turns[0]) if turns else ""
    if "conversation_a" not in fields:
        return ""
    items = nested(fields["conversation_a"], list, "conversation_a")
    messages = (_message(item, "conversation_a") for item in items)
    return next((content for role, content in messages if role == "user"), "")


def _turns(cell: Any) -> list[Any]:
    try:
        turns = parse_json(cell.strip()) if isinstance(cell, str) else cell
    except FormatError:  # A spreadsheet cuts long cells short. The vote is still sound.
        turns = cell
    return turns if isinstance(turns, list) else [cell]


def _exchanges(prompts: list[Any], replies: list[Any]) -> Conversation:
    return tuple(
        Message(role, _content(content))
        for turn in zip_longest(prompts, replies)
        for role, content in zip(("user", "assistant"), turn, strict=True)
    )


def _message(item: Any, field: str) -> Message:
    if not isinstance(item, dict):
        raise bad_value(f"a message of {field}", item, "not an object with a role and content")
    return Message(label(item.get("role"), "role"), _content(item.get("content")))


def _content(content: Any) -> str:
    if isinstance(content, list):  # Blocks, of which images have no text.
        blocks = (block.get("text") if isinstance(block, dict) else block for block in content)
        return whole_text("\n".join(block for block in blocks if isinstance(block, str)))
    return whole_text(content) if isinstance(content, str) else label(content, "content")


def style(fields: Fields, side: str) -> Style | None:
    """The counts that the file states, or else those of the replies."""
    if TEXT_AND_STYLE_FIELDS.isdisjoint(fields):
        return None
    counts = [fields.get(column) for column in STYLE_COLUMNS[side]]
    if is_empty(counts[0]):
        metadata = nested(fields.get("conv_metadata"), dict, "conv_metadata")
        counts = [metadata.get(f"sum_assistant_{side}_tokens")]
        counts += [metadata.get(f"{kind}_count_{side}") for kind in ("header", "list", "bold")]
    stated = [None if is_empty(count) else _count(count) for count in counts]
    if None in stated:
        messages = conversation(fields, side)
        if messages is None and stated[0] is None:
            return None
        replies = "\n".join(text for role, text in messages or () if role == "assistant")
        counted = count_style(replies)
        return Style(*(own if n is None else n for n, own in zip(stated, counted, strict=True)))
    return Style._make(stated)


def _count(value: Any) -> int:
    parts = value.values() if isinstance(value, dict) else [value]
    total = sum(amount(part, "a style count") for part in parts if part is not None)
    if not 0 <= total <= _MAX_COUNT:
        raise bad_value("a style count", value, f"not between 0 and {_MAX_COUNT:,}")
    return round(total)
