"""What each side of a battle is told: the persona, and the conversation so far."""

import re
from collections.abc import Sequence

from arena.battles.models import Character, Conversation, Side, Turn
from inference.chat.conversation import Conversation as Chat
from inference.chat.conversation import Message

PLACEHOLDER = re.compile(r"\{\{(char|user)\}\}", re.IGNORECASE | re.ASCII)


def chat_for(side: Side, conversation: Conversation, earlier: Sequence[Turn], prompt: str) -> Chat:
    """`earlier` are the complete turns. After a pick, both sides go on from the picked reply."""
    chat = opening_chat(conversation.character)
    for turn in earlier:
        kept = turn.battle.vote.outcome if conversation.mode == Conversation.Mode.PICK else side
        chat = chat.then("user", turn.prompt).then("bot", turn.reply(kept))
    return chat.then("user", prompt)


def opening_chat(character: Character | None) -> Chat:
    if character is None:
        return Chat()
    greeting = greeting_of(character)
    return Chat(
        messages=(Message("bot", greeting),) if greeting else (),
        memory=_filled_in(character.memory, character),
        prompt=_filled_in(character.example_dialogue, character),
        bot_name=character.name,
    )


def greeting_of(character: Character) -> str:
    return _filled_in(character.first_message, character)


def _filled_in(text: str, character: Character) -> str:
    names = {"char": character.name, "user": Chat.user_name}
    return PLACEHOLDER.sub(lambda found: names[found[1].lower()], text)
