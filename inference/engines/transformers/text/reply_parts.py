"""Sorts a reply's text into reasoning, answer and tool calls, in the model's own format."""

import json
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from transformers import PreTrainedTokenizerBase
from transformers.utils.chat_parsing import ResponseParser

from inference.artifacts.inspection.reply_formats import reasoning_format, tool_format
from inference.chat.events import Reasoning, Text
from inference.chat.reasoning import ReasoningSplitter
from inference.engines.transformers.text.response_templates import (
    MISTRAL_LIST,
    REASONING,
    TOOL_CALLS,
)

Json = dict[str, Any]
THINK, END_THINK = "<think>", "</think>"


@dataclass
class Parts:
    content: str = ""
    reasoning: str = ""
    tool_calls: list[Json] = field(default_factory=list)

    def extend(self, other: "Parts") -> None:
        self.content += other.content
        self.reasoning += other.reasoning
        self.tool_calls += other.tool_calls


class ReplyFormat:
    """What one model's chat template says of its replies."""

    def __init__(self, template: str, tokenizer: PreTrainedTokenizerBase) -> None:
        has_token = tokenizer.get_added_vocab().__contains__
        self.thinks = END_THINK in template
        self._fields = REASONING.get(reasoning_format(template, has_token), {})
        calls = tool_format(template, has_token)
        is_list = calls == "mistral" and "[ARGS]" not in template
        self._calls = MISTRAL_LIST if is_list else TOOL_CALLS.get(calls)
        # A tokenizer may describe a format that the tables lack.
        own = (tokenizer.response_template or {}).get("fields", {})
        self._calls = self._calls or own.get("tool_calls")

    @property
    def takes_tools(self) -> bool:
        return self._calls is not None

    def fields(self, *, with_tools: bool) -> Json:
        calls = {"tool_calls": self._calls} if with_tools else {}
        return {"content": {}} | self._fields | calls if self._fields or calls else {}

    def spells(self, token: str, *, with_tools: bool) -> bool:
        """Whether this special token must stay in the text, for the parser to see."""
        marks = json.dumps(self.fields(with_tools=with_tools), ensure_ascii=False)
        return token in marks.replace("\\", "") or (self.thinks and token in (THINK, END_THINK))


class ReplyParser:
    """For one reply. A tool call comes whole, and one that is malformed or cut short is text."""

    def __init__(
        self, form: ReplyFormat, *, prompt_end: str, tools: list[Json], mentions_tags: bool = False
    ) -> None:
        self._is_opened = form.thinks and prompt_end.rstrip().endswith(THINK)
        self._splitter = None
        if form.thinks:
            self._splitter = ReasoningSplitter(is_mentioned=mentions_tags, may_retract=False)
            self._splitter.feed(f"{THINK}\n" if self._is_opened else "")
        fields = form.fields(with_tools=bool(tools))
        template = {"start_anchor": "\0", "fields": fields}
        self._parser = ResponseParser(template, prefix="", tools=tools) if fields else None
        self._unsorted = ""  # What the parser has read since it last gave something back.
        self._thought = ""

    def feed(self, text: str, finish_reason: str | None) -> Parts:
        parts = Parts()
        if self._splitter:
            pieces = self._splitter.feed(text) + (self._splitter.flush() if finish_reason else [])
            parts.reasoning = "".join(each.text for each in pieces if isinstance(each, Reasoning))
            text = "".join(each.text for each in pieces if isinstance(each, Text))
            self._thought += parts.reasoning
            # The template opened the block, and the model answered without closing it.
            if finish_reason == "stop" and self._is_opened and self._splitter.is_thinking:
                text = self._thought
        parts.extend(self._sort(text, finish_reason))
        return parts

    def _sort(self, text: str, finish_reason: str | None) -> Parts:
        if self._parser is None:
            return Parts(text)
        parts = Parts()
        self._unsorted += text
        try:
            for event in self._events(text, finish_reason):
                if (found := _parts_of(event)) != Parts():
                    parts.extend(found)
                    self._unsorted = ""
        except (ValueError, LookupError, TypeError):
            self._parser = None
            parts.content += self._unsorted
        return parts

    def _events(self, text: str, finish_reason: str | None) -> Iterator[Json]:
        assert self._parser
        yield from self._parser.feed(text)
        for event in self._parser.finalize()[1] if finish_reason else ():
            if finish_reason == "length" and event["field"] == "tool_calls":
                raise ValueError("The call was cut short.")
            yield event


def _parts_of(event: Json) -> Parts:
    match event["type"], event["field"]:
        case "region_chunk", "content":
            return Parts(content=event["text"])
        case "region_chunk", "reasoning":
            return Parts(reasoning=event["text"])
        case "region_close", "tool_calls":
            functions = (
                each for call in _listed(event["value"]) for each in _listed(call["function"])
            )
            return Parts(tool_calls=[_tool_call(function) for function in functions])
    return Parts()


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) and value else [value]


def _tool_call(function: Json) -> Json:
    arguments = function.get("arguments", {}) if isinstance(function, dict) else None
    if arguments is None or not isinstance(function["name"], str):
        raise ValueError("It is not a call.")
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    # Mistral's templates take back only ids of nine letters and digits.
    return {
        "id": uuid.uuid4().hex[:9],
        "type": "function",
        "function": {"name": function["name"], "arguments": text},
    }
