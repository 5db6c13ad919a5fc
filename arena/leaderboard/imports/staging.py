"""Votes as they wait in the database between checking and storing."""

import json
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from arena.battles.models import Exclusion
from arena.battles.models.votes import LONGEST_TOPIC
from arena.core.database import write_transaction
from arena.leaderboard.imports.models import StagedBatch, VoteImport
from arena.leaderboard.slices.languages import language_code
from ratings.formats import Style, Vote
from ratings.formats.labels import fold
from ratings.formats.vote import Conversation

# One transaction stores a batch, and must not keep a live vote waiting for long.
BATCH_SIZE = 1000
BATCH_SIZE_WITH_TEXT = 100
_NO_STYLE = (None,) * len(Style._fields)

Messages = list[dict[str, str]]


class StagedVote(NamedTuple):
    key: str
    model_a: str
    model_b: str
    outcome: str
    chance_a: float | None
    voter: str
    time: str | None
    category: str
    excluded_reason: str
    style: Sequence[int | None]
    prompt: str = ""
    conversations: Sequence[Messages] = ()
    row_digest: int | None = None
    is_new: bool = True
    labels: Sequence[str] = ("", "", "")  # Its tags, language and topic.
    network: str = ""


def stage_votes(vote_import: VoteImport, votes: Sequence[Vote], *, for_text: Sequence[Vote]) -> int:
    """`for_text` are stored already, but for their conversations. Returns the batch's key."""
    known = [_staged(vote)._replace(is_new=False, row_digest=None) for vote in for_text]
    data = _packed([*map(_staged, votes), *known])
    with write_transaction():
        return StagedBatch.objects.create(vote_import=vote_import, data=data).pk


def unstage(batch_key: int, rows: Counter[int | None]) -> list[str]:
    """Takes these rows out of the batch, and off the counter. Returns both models of each."""
    kept, models = [], []
    for vote in staged_votes(StagedBatch.objects.get(pk=batch_key)):
        if rows[vote.row_digest] > 0:
            rows[vote.row_digest] -= 1
            models += [vote.model_a, vote.model_b]
        else:
            kept.append(vote)
    data = _packed(kept)
    with write_transaction():
        StagedBatch.objects.filter(pk=batch_key).update(data=data)
    return models


def _packed(votes: Sequence[StagedVote]) -> bytes:
    return zlib.compress(json.dumps(votes).encode(), 1)


def staged_votes(batch: StagedBatch) -> list[StagedVote]:
    return [StagedVote(*row) for row in json.loads(zlib.decompress(batch.data))]


def _staged(vote: Vote) -> StagedVote:
    # Restoring this import must not lift what another arena voided.
    was_voided = vote.excluded_reason == Exclusion.IMPORT_VOIDED
    sides = vote.conversation_a, vote.conversation_b
    return StagedVote(
        key=vote.key,
        model_a=vote.model_a,
        model_b=vote.model_b,
        outcome=vote.outcome,
        chance_a=vote.chance_a,
        voter=vote.voter,
        time=vote.time.isoformat() if vote.time else None,
        category=vote.category,
        excluded_reason=Exclusion.VOIDED.value if was_voided else vote.excluded_reason,
        style=(*(vote.style_a or _NO_STYLE), *(vote.style_b or _NO_STYLE)),
        prompt=vote.prompt,
        conversations=[_messages(side) for side in sides if side] if all(sides) else (),
        row_digest=vote.row_digest,
        labels=(",".join(vote.tags), language_code(vote.language), _topic(vote.topic)),
        network=vote.network,
    )


def _topic(text: str) -> str:
    """Some files give each prompt a title under this name."""
    return topic if len(topic := fold(text)) <= LONGEST_TOPIC else ""


def _messages(conversation: Conversation) -> Messages:
    # PostgreSQL stores no NUL.
    return [{"role": role, "content": text.replace("\0", "")} for role, text in conversation]
