"""What comes from a model: `Start`, then text, reasoning and tool calls, `Usage` and `Finish`."""

import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from inference.errors import ModelFailed

FinishReason = Literal["stop", "length", "tool_calls"]


class NoAnswer(ModelFailed):
    """The server worked, and yet there is nothing to show: the reply was empty or filtered."""

    def __init__(self, message: str, cut_by: FinishReason | None = None) -> None:
        super().__init__(message)
        self.cut_by = cut_by


class ReplyFiltered(NoAnswer):
    """A provider's content filter stopped it."""


@dataclass(slots=True)
class Start:
    """It comes before the model is asked, so a failure can be laid on a blend's member too."""

    member_id: int | None = None


@dataclass(slots=True)
class Text:
    text: str


@dataclass(slots=True)
class Reasoning:
    text: str


@dataclass(slots=True)
class Retraction:
    """The text so far turned out to be reasoning, and comes again as that."""


@dataclass(frozen=True)
class ToolCall:
    """A call, or a piece of one: later pieces of the same `index` continue its arguments."""

    id: str = ""
    name: str = ""
    arguments: str = ""
    index: int = 0

    def as_dict(self) -> dict[str, Any]:
        function = {"name": self.name, "arguments": self.arguments}
        return {"id": self.id, "type": "function", "function": function}


@dataclass(slots=True)
class Usage:
    """The server's own figures, where it gave any. Output and cost count every candidate."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None


@dataclass(slots=True)
class Finish:
    reason: FinishReason
    model_input: str = ""
    dropped_history: bool = False
    cut_message: bool = False


Event = Start | Text | Reasoning | Retraction | ToolCall | Usage | Finish


@dataclass
class Completion:
    """The events so far, added up. Its clock starts when it is made."""

    text: str = ""
    reasoning: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    finish_reason: FinishReason | None = None
    member_id: int | None = None
    model_input: str = ""
    dropped_history: bool = False
    cut_message: bool = False
    was_retracted: bool = False
    first_token_seconds: float | None = None
    total_seconds: float | None = None
    started: float = field(default_factory=time.monotonic)

    def add(self, event: Event) -> None:
        if self.first_token_seconds is None and isinstance(event, Text | Reasoning | ToolCall):
            self.first_token_seconds = time.monotonic() - self.started
        match event:
            case Text():
                self.text += event.text
            case Reasoning():
                self.reasoning += event.text
            case Retraction():
                self.text, self.was_retracted = "", True
            case ToolCall():
                self._add_call(event)
            case Start():
                self.member_id = event.member_id
            case Usage():
                self.usage = event
            case Finish():
                self.finish_reason, self.model_input = event.reason, event.model_input
                self.dropped_history, self.cut_message = event.dropped_history, event.cut_message
                self.total_seconds = time.monotonic() - self.started

    def _add_call(self, piece: ToolCall) -> None:
        for place, call in reversed(list(enumerate(self.tool_calls))):
            # Some providers give every call the same index, and only the id tells them apart.
            if call.index == piece.index and piece.id in ("", call.id):
                self.tool_calls[place] = replace(
                    call, name=call.name or piece.name, arguments=call.arguments + piece.arguments
                )
                return
        self.tool_calls.append(piece)


async def collect(events: AsyncGenerator[Event, None]) -> Completion:
    completion = Completion()
    async with aclosing(events):
        async for event in events:
            completion.add(event)
    return completion
