"""Keeps a control token that someone typed, such as `<|im_end|>`, from ending their turn."""

import re
from dataclasses import replace

from inference.chat.recipes import Dialect
from inference.chat.request import ChatRequest, Message

# Each pattern matches a token's first character. These occur in no ordinary text or code.
_UNMISTAKABLE = (
    r"<(?=[|｜][^\s<>]{1,60}>|\w{1,30}\|>|(?:start|end)_of_\w{1,20}>|seed:\w{1,20}>"
    r"|/?SYS>>|(?:extra_id|SPECIAL)_\d{1,4}>)"
    r"|\[(?=/?(?:INST|SYSTEM_PROMPT|AVAILABLE_TOOLS|TOOL_CALLS|TOOL_RESULTS|gMASK)\])"
)
_FOR_PROVIDERS = re.compile(_UNMISTAKABLE)
_FOR_RAW_PROMPTS = re.compile(rf"{_UNMISTAKABLE}|<(?=(?:/?s|bos|eos|pad|unk|sop|eop)>)")


def as_text(request: ChatRequest, dialect: Dialect, *, has_formatter: bool) -> ChatRequest:
    """vLLM and llama.cpp tokenize a whole prompt at once, so a zero-width space breaks the token.

    An endpoint may be either of them. The transformers engine escapes messages by itself.
    """
    if dialect == "transformers" and not has_formatter:
        return request
    is_provider = dialect == "generic" and not has_formatter
    pattern = _FOR_PROVIDERS if is_provider else _FOR_RAW_PROMPTS
    return request.with_history(
        _broken_up(message, pattern) if pattern.search(message.text) else message
        for message in request.history
    )


def _broken_up(message: Message, pattern: re.Pattern[str]) -> Message:
    def broken(text: str) -> str:
        return pattern.sub("\\g<0>\u200b", text)

    if isinstance(message.content, str):
        return replace(message, content=broken(message.content))
    parts = (
        {**part, "text": broken(part["text"])} if part["type"] == "text" else part
        for part in message.content
    )
    return replace(message, content=tuple(parts))
