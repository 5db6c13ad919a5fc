"""Gives a chat template its messages in the shape that it reads."""

import re
from typing import Any

_CONTENT = r"""content(?:['"]\])?"""
_PICKS_PARTS = re.compile(rf"{_CONTENT}\s*\|\s*selectattr")
_TAKES_STRINGS = re.compile(rf"{_CONTENT}\s+is\s+(?:not\s+)?string")


def shaped_for(template: str, messages: list[dict[str, str]]) -> list[dict[str, Any]]:
    """Some templates, such as Llama Guard 3 1B's, pick the text out of a list of parts.

    Given a string they raise nothing and render an empty conversation, which a guard calls safe.
    """
    if not _PICKS_PARTS.search(template) or _TAKES_STRINGS.search(template):
        return messages
    return [{**each, "content": [{"type": "text", "text": each["content"]}]} for each in messages]
