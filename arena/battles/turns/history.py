"""What each side of a battle is told: the system text, and the conversation so far."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from random import Random
from typing import Any

from arena.battles.characters.macros import fill_in
from arena.battles.models import Character, Conversation, Side, Turn
from arena.core.errors import InvalidInput
from inference.chat.request import ChatRequest, Message, Role
from inference.prompts.personas import Persona

MAX_EARLIER_MESSAGES = 1000
MAX_EARLIER_CHARACTERS = 500_000
_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
}


def request_for(
    side: Side, conversation: Conversation, earlier: Sequence[Turn], prompt: str
) -> ChatRequest:
    """`earlier` are the complete turns. After a pick, both sides go on from the picked reply."""
    opening = (
        Message("system", conversation.system_text),
        Message("assistant", conversation.greeting),
    )
    messages = [message for message in opening if message.content]
    messages += (Message(**message) for message in conversation.history)
    for turn in earlier:
        kept = turn.battle.vote.outcome if conversation.mode == Conversation.Mode.PICK else side
        messages += Message("user", turn.prompt), Message("assistant", turn.reply(kept).text)
    persona = Persona(**conversation.persona) if conversation.persona else None
    return ChatRequest((*messages, Message("user", prompt)), persona=persona)


def opening_of(character: Character) -> dict[str, Any]:
    """The fields that a conversation takes from its character."""
    persona = Persona(
        memory=_filled_in(character.memory, character, Random()),
        prompt=_filled_in(character.example_dialogue, character, Random()),
        bot_name=character.name,
    )
    return {
        "character": character,
        "category": character.category,
        "system_text": persona.system_text,
        "persona": asdict(persona),
        "greeting": greeting_of(character),
    }


def opening_from(messages: Sequence[Mapping[str, str]]) -> dict[str, Any]:
    """The fields that a conversation takes from a caller's chat so far."""
    if (length := sum(len(each["content"]) for each in messages)) > MAX_EARLIER_CHARACTERS:
        fault = f"These hold {length:,} characters; the limit is {MAX_EARLIER_CHARACTERS:,}."
        raise InvalidInput({"messages": fault})
    chat = ChatRequest(
        tuple(
            Message(_ROLES[each["role"]], each["content"]) for each in messages if each["content"]
        )
    )
    return {"system_text": chat.system_text, "history": [each.as_dict() for each in chat.history]}


def greeting_of(character: Character) -> str:
    """Always the same, as the voter reads it before there is a conversation to keep it."""
    return _filled_in(character.first_message, character)


def _filled_in(text: str, character: Character, rng: Random | None = None) -> str:
    return fill_in(text, char=character.name, user=Persona.user_name, rng=rng)
