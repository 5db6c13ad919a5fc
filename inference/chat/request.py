"""What goes to a model: a chat request in OpenAI's shape."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import takewhile
from typing import TYPE_CHECKING, Any, Literal, Self

from inference.chat.events import ToolCall
from inference.errors import RequestRejected

if TYPE_CHECKING:
    from inference.prompts.personas import Persona

Role = Literal["system", "user", "assistant", "tool"]
Json = Mapping[str, Any]
ChatMessages = list[dict[str, Any]]
Prompt = str | ChatMessages


@dataclass(frozen=True)
class Message:
    """`content` is a text, or OpenAI's content parts, such as `text` and `image_url`."""

    role: Role
    content: str | tuple[Json, ...] = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""

    @property
    def text(self) -> str:
        return text_of(self.content)

    @property
    def is_only_text(self) -> bool:
        parts = () if isinstance(self.content, str) else self.content
        uses_tools = self.tool_calls or self.role == "tool"
        return not uses_tools and all(part["type"] == "text" for part in parts)

    def as_dict(self) -> dict[str, Any]:
        content = self.content if isinstance(self.content, str) else list(self.content)
        message: dict[str, Any] = {"role": self.role, "content": content}
        if self.tool_calls:
            message["tool_calls"] = [call.as_dict() for call in self.tool_calls]
        if self.tool_call_id:
            message["tool_call_id"] = self.tool_call_id
        return message


def text_of(content: str | Iterable[Json]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if part["type"] == "text")


class Layout(Enum):
    """Ways to arrange chat messages, from the most natural to the most widely accepted."""

    NATURAL = auto()
    USER_FIRST = auto()
    NO_SYSTEM = auto()


@dataclass(frozen=True)
class ChatRequest:
    """`persona` is what the system text was built from: formatters and functions take its parts."""

    messages: tuple[Message, ...] = ()
    tools: tuple[Json, ...] = ()
    tool_choice: str | Json | None = None
    response_format: Json | None = None
    persona: "Persona | None" = None
    # For a chat that counts for nothing, where a reply to a message's end beats no reply.
    may_cut_newest: bool = False
    parallel_tool_calls: bool | None = None

    @property
    def system(self) -> tuple[Message, ...]:
        return tuple(takewhile(lambda message: message.role == "system", self.messages))

    @property
    def system_text(self) -> str:
        return "\n\n".join(message.text for message in self.system)

    @property
    def history(self) -> tuple[Message, ...]:
        """All that follows the opening system messages."""
        return self.messages[len(self.system) :]

    @property
    def last_user_text(self) -> str:
        return next((each.text for each in reversed(self.messages) if each.role == "user"), "")

    @property
    def options(self) -> dict[str, Any]:
        """The fields beside `messages` that are set, under OpenAI's names."""
        names = ("tools", "tool_choice", "response_format")
        options = {name: value for name in names if (value := getattr(self, name))}
        return options | (
            {"parallel_tool_calls": False} if self.parallel_tool_calls is False else {}
        )

    def then(self, role: Role, text: str) -> Self:
        return replace(self, messages=(*self.messages, Message(role, text)))

    def with_history(self, history: Iterable[Message]) -> Self:
        return replace(self, messages=(*self.system, *history))

    def require_only_text(self) -> None:
        """For a formatter or a function, which would lose the rest without a word."""
        if self.options or not all(message.is_only_text for message in self.messages):
            raise RequestRejected("It takes only text: no tools, images or response format.")

    def chat_messages(self, layout: Layout = Layout.NATURAL) -> ChatMessages:
        """Texts of one role are joined. Later layouts open with the user, then drop `system`."""
        system, turns = self.system, self.history
        if layout is Layout.NO_SYSTEM:
            system = ()
            turns = tuple(
                replace(m, role="user") if m.role == "system" else m for m in self.messages
            )
        if not turns or (layout is not Layout.NATURAL and turns[0].role != "user"):
            turns = (Message("user", "(The conversation begins.)"), *turns)
        joined: list[Message] = []
        for each in (*system, *turns):
            last = joined[-1] if joined else None
            if last and last.role == each.role and last.is_only_text and each.is_only_text:
                joined[-1] = Message(each.role, f"{last.text}\n\n{each.text}")
            else:
                joined.append(each)
        return [message.as_dict() for message in joined]
