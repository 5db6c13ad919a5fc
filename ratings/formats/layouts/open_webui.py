"""Open WebUI's feedback export, in which a thumb on one reply is a verdict on its siblings."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from ratings.formats.errors import bad_value
from ratings.formats.fields import Fields
from ratings.formats.layouts.arenas import NOT_A_VOTE, Battle
from ratings.formats.values import is_empty, label, model_name, nested, number
from ratings.formats.vote import Outcome

NO_RIVAL = "no_rival"
MIRRORED = "mirrored_feedback"


class OpenWebUI:
    """Reads one file: it remembers each thumb until its mirror image arrives."""

    def __init__(self) -> None:
        self._unmatched: Counter[tuple[str, bool]] = Counter()

    def __call__(self, fields: Fields) -> Iterator[Battle | str]:
        data = nested(fields.get("data"), dict, "data")
        if is_empty(data.get("rating")):
            yield NOT_A_VOTE
            return
        siblings = nested(data.get("sibling_model_ids"), list, "sibling_model_ids")
        if not siblings:
            yield NO_RIVAL
            return
        rating = number(data["rating"], "rating")
        if rating not in (1, -1):
            raise bad_value("rating", data["rating"], "neither 1 nor -1")
        model = model_name(data.get("model_id"), "model_id")
        for sibling in siblings:
            yield self._battle(fields, model, model_name(sibling, "a sibling"), liked=rating == 1)

    def _battle(self, fields: Fields, model: str, rival: str, *, liked: bool) -> Battle | str:
        meta = nested(fields.get("meta"), dict, "meta")
        identity = ""
        if chat := label(meta.get("chat_id"), "chat_id"):
            user = label(fields.get("user_id"), "user_id")
            turn = label(meta.get("message_index"), "message_index")
            identity = repr((user, chat, turn, (model, rival) if liked else (rival, model)))
            if self._unmatched[identity, not liked]:
                self._unmatched[identity, not liked] -= 1
                return MIRRORED
            self._unmatched[identity, liked] += 1
        details = fields | _exchange(fields.get("snapshot"), meta.get("message_id"), rival)
        details["tags"] = nested(fields["data"], dict, "data").get("tags")
        return Battle(model, rival, Outcome.A if liked else Outcome.B, details, identity=identity)


def _exchange(snapshot: Any, message_id: Any, rival: str) -> Fields:
    """The prompt and both replies, where the export has a snapshot of the chat."""
    messages = _inside(snapshot, "chat", "chat", "history", "messages")
    rated = _inside(messages, message_id)
    prompt = _inside(messages, rated.get("parentId"))
    for child in nested(prompt.get("childrenIds"), list, "childrenIds"):
        other = _inside(messages, child)
        if (other.get("selectedModelId") or other.get("model")) == rival:
            texts = (message.get("content") for message in (prompt, rated, other))
            return dict(zip(("prompt", "response_a", "response_b"), texts, strict=True))
    return {}


def _inside(value: Any, *path: Any) -> Fields:
    for step in path:
        value = value.get(step) if isinstance(value, dict) and isinstance(step, str) else None
    return value if isinstance(value, dict) else {}
