"""The formats of `reply_formats`, as fields of transformers' response templates."""

from typing import Any

_NAME = r"(?P<name>[\w.-]+)"
_NAMED_CALL = {
    "repeats": True,
    "content": "json",
    "transform": {"function": {"name": "{name}", "arguments": "{content}"}},
}
_WHOLE_CALL = {"repeats": True, "content": "json", "transform": {"function": "{content}"}}
_CHANNEL, _MESSAGE = r"<\|channel\|>", r"<\|message\|>"

REASONING: dict[str | None, dict[str, Any]] = {
    "openai_gptoss": {
        "reasoning": {"open": "<|channel|>analysis<|message|>", "close": "<|end|>"},
        "content": {
            "open_pattern": f"{_CHANNEL}(?:final|commentary){_MESSAGE}",
            "close": "<|end|>",
        },
    },
    "gemma4": {"reasoning": {"open": "<|channel>thought\n", "close": "<channel|>"}},
    "seed_oss": {"reasoning": {"open": "<seed:think>", "close": "</seed:think>"}},
    "mistral": {"reasoning": {"open": "[THINK]", "close": "[/THINK]"}},
}
TOOL_CALLS: dict[str | None, dict[str, Any]] = {
    "hermes": _WHOLE_CALL | {"open_pattern": r"\s*<tool_call>", "close": "</tool_call>"},
    "qwen3_xml": _NAMED_CALL
    | {
        "open_pattern": rf"\s*<tool_call>\s*<function={_NAME}>",
        "close": "</tool_call>",
        "content": "xml-inline",
        "content_args": {
            "tag_pattern": r"<parameter=(?P<key>[^>]+)>\n?(?P<value>.*?)\n?</parameter>"
        },
    },
    "glm47": _NAMED_CALL
    | {
        "open_pattern": rf"\s*<tool_call>{_NAME}\s*(?=<)",
        "close": "</tool_call>",
        "content": "xml-inline",
        "content_args": {
            "tag_pattern": r"<arg_key>(?P<key>.*?)</arg_key>\s*"
            r"<arg_value>(?P<value>.*?)</arg_value>"
        },
    },
    # Only the next call ends one.
    "mistral": _NAMED_CALL
    | {
        "open_pattern": rf"\[TOOL_CALLS\]{_NAME}(?:\[CALL_ID\]\w+)?\[ARGS\]",
        "close_pattern": r"(?=\[TOOL_CALLS\])",
    },
    # The call is the whole reply, and only its first key marks it.
    "llama3_json": _NAMED_CALL
    | {
        "open_pattern": rf'\A\s*(?:<\|python_tag\|>)?\{{"name": "{_NAME}", "parameters":',
        "close_pattern": r"\}\s*\Z",
    },
    # The recipient stands before or after the channel.
    "openai": _NAMED_CALL
    | {
        "open_pattern": rf"(?:{_CHANNEL}commentary)? to=functions\.{_NAME}(?:{_CHANNEL}commentary)?"
        rf" ?(?:<\|constrain\|>)?(?:json)?{_MESSAGE}",
        "close": "<|call|>",
    },
}
# Mistral's templates before [ARGS] write all calls as one list.
MISTRAL_LIST = {"open": "[TOOL_CALLS]", "content": "json", "transform": {"function": "{content}"}}
