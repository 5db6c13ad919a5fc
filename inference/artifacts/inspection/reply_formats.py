"""Tells from a chat template how its model writes tool calls and reasoning.

The formats have the names of vLLM's parsers. Reasoning in `<think>` tags gets none: those parsers
take a whole reply for reasoning when a fine-tune skips the block, and the client splits it anyway.
"""

from collections.abc import Callable
from typing import NamedTuple


class Format(NamedTuple):
    name: str
    mark: str  # In the chat template.
    token: str = ""  # vLLM does not start with this parser unless the tokenizer has this token.


# The first match counts, so formats that extend another come before it.
TOOL_FORMATS = (
    Format("openai", "<|channel|>", "<|channel|>"),
    Format("gemma4", "<|tool_call>", "<|tool_call>"),
    Format("seed_oss", "<seed:tool_call>", "<seed:tool_call>"),
    Format("minimax_m2", "<minimax:tool_call>", "<minimax:tool_call>"),
    Format("kimi_k2", "<|tool_calls_section_begin|>", "<|tool_calls_section_begin|>"),
    Format("glm47", "<arg_key>", "<tool_call>"),
    Format("qwen3_xml", "<parameter=", "<tool_call>"),
    Format("hermes", "<tool_call>"),
    Format("mistral", "[TOOL_CALLS]", "[TOOL_CALLS]"),
    Format("llama3_json", "<|start_header_id|>ipython", "<|python_tag|>"),
)
REASONING_FORMATS = (
    Format("openai_gptoss", "<|channel|>", "<|channel|>"),
    Format("gemma4", "<|channel>", "<|channel>"),
    Format("seed_oss", "<seed:think>", "<seed:think>"),
    Format("mistral", "[THINK]", "[THINK]"),
)


def tool_format(template: str, has_token: Callable[[str], bool]) -> str | None:
    return _first(TOOL_FORMATS, template, has_token) if "tools" in template else None


def reasoning_format(template: str, has_token: Callable[[str], bool]) -> str | None:
    return _first(REASONING_FORMATS, template, has_token)


def _first(
    formats: tuple[Format, ...], template: str, has_token: Callable[[str], bool]
) -> str | None:
    found = next((each for each in formats if each.mark in template), None)
    return found.name if found and (not found.token or has_token(found.token)) else None
