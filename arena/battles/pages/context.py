"""What the battle page's templates need, whether a view or the socket renders them."""

from typing import Any

from django.conf import settings
from django.urls import reverse

from arena.battles.models import Character, Conversation, Outcome
from arena.battles.transcripts import Phase, Transcript
from arena.battles.turns.suggestions import suggest_prompts
from arena.battles.voting.feedback import MAX_FEEDBACK_LENGTH

_ANNOUNCEMENTS = {
    Phase.REPLYING: "Both models are replying.",
    Phase.VOID: "This turn is void. You can send your message again.",
    Phase.VOTING: "Both replies are complete. Read them, then vote.",
    Phase.PICKED: "Your pick is saved. Send another message, or reveal the models.",
    Phase.REVEALED: "The models are revealed.",
}

# The key, the outcome and the label of each button.
_VOTES = [
    (1, Outcome.A, "A is better"),
    (2, Outcome.B, "B is better"),
    (3, Outcome.TIE, "Tie"),
    (4, Outcome.BOTH_BAD, "Both bad"),
]
_PICKS = [(1, Outcome.A, "Continue with A"), (2, Outcome.B, "Continue with B")]


def page_context(transcript: Transcript) -> dict[str, Any]:
    character, phase = transcript.character, transcript.phase
    offered = character if character and character.enabled else None
    announcement = _ANNOUNCEMENTS.get(phase, "")
    replies = transcript.latest.replies if transcript.latest else ()
    if phase == Phase.VOTING and any(reply.finish_reason == "length" for reply in replies):
        announcement = "A reply was cut at its length limit. Read both, then vote."
    return {
        "transcript": transcript,
        "phase": phase,
        "character": character,
        "offered_character": offered,
        "announcement": announcement,
        "suggestions": suggest_prompts(for_character=bool(transcript.character_name)),
        "ballot": _PICKS if transcript.is_pick else _VOTES,
        "next_url": battle_url(transcript.mode, offered),
        "max_message_length": settings.RINGSIDE_MAX_MESSAGE_LENGTH,
        "max_feedback_length": MAX_FEEDBACK_LENGTH,
    }


def battle_url(mode: str, character: Character | None) -> str:
    query = {"character": character.slug} if character else {}
    if mode != Conversation.Mode.COMPARE:
        query["mode"] = mode
    return reverse("battles:battle", query=query)
