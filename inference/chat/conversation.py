"""What has been said so far, and its form as chat messages."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, Literal, Self

Role = Literal["user", "bot"]
ChatMessages = list[dict[str, str]]


@dataclass(frozen=True)
class Message:
    role: Role
    text: str


class Layout(Enum):
    """Ways to arrange chat messages, from the most natural to the most widely accepted."""

    NATURAL = auto()
    USER_FIRST = auto()
    NO_SYSTEM = auto()


@dataclass(frozen=True)
class Conversation:
    messages: tuple[Message, ...] = ()
    memory: str = ""
    prompt: str = ""
    bot_name: str = "Assistant"
    user_name: str = "User"

    @classmethod
    def from_chat_request(cls, data: Mapping[str, Any]) -> Self:
        """From a validated `chat/` body, in which any sender but `bot_name` is the user."""
        bot_name = data.get("bot_name") or cls.bot_name
        return cls(
            messages=tuple(
                Message("bot" if entry["sender"] == bot_name else "user", entry["message"])
                for entry in data.get("chat_history", ())
            ),
            memory=data.get("memory", ""),
            prompt=data.get("prompt", ""),
            bot_name=bot_name,
            user_name=data.get("user_name") or cls.user_name,
        )

    def as_chat_request(self) -> dict[str, Any]:
        return {
            "memory": self.memory,
            "prompt": self.prompt,
            "bot_name": self.bot_name,
            "user_name": self.user_name,
            "chat_history": [
                {"sender": self.name_of(message), "role": message.role, "message": message.text}
                for message in self.messages
            ],
        }

    def then(self, role: Role, text: str) -> Self:
        return replace(self, messages=(*self.messages, Message(role, text)))

    def name_of(self, message: Message) -> str:
        return self.bot_name if message.role == "bot" else self.user_name

    @property
    def last_user_text(self) -> str:
        return next((each.text for each in reversed(self.messages) if each.role == "user"), "")

    def chat_messages(self, layout: Layout = Layout.NATURAL) -> ChatMessages:
        """Roles always alternate. The later layouts also open with the user, then drop `system`."""
        persona = self._persona()
        turns = [
            ("assistant" if message.role == "bot" else "user", message.text)
            for message in self.messages
        ]
        if persona and layout is Layout.NO_SYSTEM:
            turns.insert(0, ("user", persona))
        if not turns or (layout is not Layout.NATURAL and turns[0][0] != "user"):
            turns.insert(0, ("user", "(The conversation begins.)"))
        if persona and layout is not Layout.NO_SYSTEM:
            turns.insert(0, ("system", persona))
        merged: ChatMessages = []
        for role, text in turns:
            if merged and merged[-1]["role"] == role:
                merged[-1]["content"] += f"\n\n{text}"
            else:
                merged.append({"role": role, "content": text})
        return merged

    def _persona(self) -> str:
        named = self.bot_name != Conversation.bot_name
        parts = (f"You are {self.bot_name}." if named else "", self.memory, self.prompt)
        return "\n\n".join(part for part in parts if part)


SAMPLE_CONVERSATION = Conversation(
    memory="Wren keeps a lighthouse. She is dry, kind and fond of bad weather.",
    prompt="A traveller knocks at the lighthouse during a storm.",
    bot_name="Wren",
    user_name="Traveller",
    messages=(
        Message("bot", "Come in before the wind takes the door."),
        Message("user", "Thank you! How long have you lived out here?"),
    ),
)
