"""Votes as they wait in the database between checking and storing."""

import json
import zlib
from collections.abc import Sequence
from typing import NamedTuple

from arena.core.database import write_transaction
from arena.leaderboard.imports.models import StagedBatch, VoteImport
from ratings.formats import Style, Vote

# One transaction stores a batch, and must not keep a live vote waiting for long.
BATCH_SIZE = 1000
_NO_STYLE = (None,) * len(Style._fields)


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


def stage_votes(vote_import: VoteImport, votes: Sequence[Vote]) -> None:
    data = zlib.compress(json.dumps([_staged(vote) for vote in votes]).encode(), 1)
    with write_transaction():
        StagedBatch.objects.create(vote_import=vote_import, data=data)


def staged_votes(batch: StagedBatch) -> list[StagedVote]:
    return [StagedVote(*row) for row in json.loads(zlib.decompress(batch.data))]


def _staged(vote: Vote) -> StagedVote:
    return StagedVote(
        key=vote.key,
        model_a=vote.model_a,
        model_b=vote.model_b,
        outcome=vote.outcome,
        chance_a=vote.chance_a,
        voter=vote.voter,
        time=vote.time.isoformat() if vote.time else None,
        category=vote.category,
        excluded_reason=vote.excluded_reason,
        style=(*(vote.style_a or _NO_STYLE), *(vote.style_b or _NO_STYLE)),
    )
