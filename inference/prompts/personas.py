"""A persona builds a chat request. Formatters and functions get it back in its parts."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from inference.chat.request import ChatRequest, Message


@dataclass(frozen=True)
class Persona:
    memory: str = ""
    prompt: str = ""
    bot_name: str = "Assistant"
    user_name: str = "User"

    @property
    def system_text(self) -> str:
        named = self.bot_name != Persona.bot_name
        parts = (f"You are {self.bot_name}." if named else "", self.memory, self.prompt)
        return "\n\n".join(part for part in parts if part)

    def request(self, *history: Message) -> ChatRequest:
        system = [Message("system", self.system_text)] if self.system_text else []
        return ChatRequest((*system, *history), persona=self)


def persona_of(request: ChatRequest) -> Persona:
    """Where no persona built the request, its system text stands for the memory."""
    return request.persona or Persona(memory=request.system_text)


def with_system_prompt(request: ChatRequest, text: str) -> ChatRequest:
    """A submission's own instructions go before the persona, or the caller's system text."""
    if not text:
        return request
    persona = request.persona
    if persona:
        persona = replace(persona, memory="\n\n".join(filter(None, (text, persona.memory))))
    return replace(request, messages=(Message("system", text), *request.messages), persona=persona)


def from_persona_chat(body: Mapping[str, Any]) -> ChatRequest:
    """From a validated `chat/` body, in which any sender but `bot_name` is the user."""
    persona = Persona(**{name: body[name] for name in asdict(Persona()) if body.get(name)})
    history = (
        Message("assistant" if each["sender"] == persona.bot_name else "user", each["message"])
        for each in body.get("chat_history", ())
    )
    return persona.request(*history)


def as_persona_chat(request: ChatRequest) -> dict[str, Any]:
    """What a function is sent."""
    persona = persona_of(request)
    bot = {"sender": persona.bot_name, "role": "bot"}
    user = {"sender": persona.user_name, "role": "user"}
    history = [
        (bot if message.role == "assistant" else user) | {"message": message.text}
        for message in request.history
    ]
    return asdict(persona) | {"chat_history": history}


SAMPLE_PERSONA = Persona(
    memory="Wren keeps a lighthouse. She is dry, kind and fond of bad weather.",
    prompt="A traveller knocks at the lighthouse during a storm.",
    bot_name="Wren",
    user_name="Traveller",
)
SAMPLE_REQUEST = SAMPLE_PERSONA.request(
    Message("assistant", "Come in before the wind takes the door."),
    Message("user", "Thank you! How long have you lived out here?"),
)
