"""An import's second half: move the staged votes into the record, then publish them at once."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from django.db import connection
from django.db.models import F
from django.utils import timezone

from arena.battles.models import Exclusion, ImportedText, Vote, VoteChange, Voter
from arena.battles.models.votes import STYLE_FIELDS
from arena.battles.voting.bulk_writes import yielding_transaction
from arena.core.database import write_transaction
from arena.leaderboard.imports.models import StagedBatch, VoteImport
from arena.leaderboard.imports.screening import act_on_flags
from arena.leaderboard.imports.staging import StagedVote, staged_votes
from arena.leaderboard.imports.tracking import Run
from arena.submissions.external import external_models

_COLUMNS = [
    *("excluded_reason", "key", "submission_a_id", "submission_b_id", "outcome", "chance_a"),
    *("voter_id", "source_id", "created_at", "category", "original_reason", "voided", "prompt"),
    *("tags", "language", "topic", *STYLE_FIELDS),
]
# bulk_create spends several times as long on building its statement, and holds the lock meanwhile.
_INSERT = (
    f"INSERT INTO {Vote._meta.db_table} ({', '.join(_COLUMNS)}) "
    f"VALUES ({', '.join(['%s'] * len(_COLUMNS))}) ON CONFLICT (key) DO NOTHING"
)


def store_votes(run: Run) -> None:
    """Goes on from wherever an earlier run was killed."""
    record = run.record
    models = external_models(record.model_names)
    keys = list(record.batches.order_by("pk").values_list("pk", flat=True))
    start = record.progress
    for done, key in enumerate(keys):
        run.report(start + (1 - start) * done / len(keys))
        if batch := StagedBatch.objects.filter(pk=key).first():
            _store_batch(batch, models)
    act_on_flags(record)
    record.refresh_from_db(fields=["num_added", "num_texts"])
    with write_transaction():
        run.update(
            state=VoteImport.State.DONE, progress=1, model_names=[], finished_at=timezone.now()
        )
        if record.num_added:
            VoteChange.objects.create(vote=None)


def _store_batch(batch: StagedBatch, models: Mapping[str, int]) -> None:
    staged = staged_votes(batch)
    votes = [vote for vote in staged if vote.is_new]
    voters = _voter_keys({name for vote in votes for name in (vote.voter, vote.network)} - {""})
    rows = [_row(vote, models, voters) for vote in votes]
    with yielding_transaction():
        if not StagedBatch.objects.filter(pk=batch.pk).delete()[0]:
            return
        banned = _lock_and_find_banned(voters)
        reasons = [
            Exclusion.BANNED.value if banned & {vote.voter, vote.network} else vote.excluded_reason
            for vote in votes
        ]
        added = _insert([(reason, *row) for reason, row in zip(reasons, rows, strict=True)])
        VoteImport.objects.filter(pk=batch.vote_import_id).update(
            num_added=F("num_added") + added, num_texts=F("num_texts") + _insert_texts(staged)
        )


def _insert_texts(votes: Sequence[StagedVote]) -> int:
    texts = {vote.key: vote.conversations for vote in votes if vote.conversations}
    lacking = Vote.objects.filter(key__in=texts, imported_text=None)
    rows = [
        ImportedText(vote_id=pk, conversation_a=texts[key][0], conversation_b=texts[key][1])
        for pk, key in lacking.values_list("pk", "key")
    ]
    return len(ImportedText.objects.bulk_create(rows))


def _insert(rows: Sequence[Sequence[Any]]) -> int:
    with connection.cursor() as cursor:
        cursor.executemany(_INSERT, rows)
        return cursor.rowcount if rows else 0


def _row(vote: StagedVote, models: Mapping[str, int], voters: Mapping[str, int]) -> tuple[Any, ...]:
    """Every column but the first."""
    cast_at = datetime.fromisoformat(vote.time) if vote.time else None
    return (
        vote.key,
        models[vote.model_a],
        models[vote.model_b],
        vote.outcome,
        vote.chance_a,
        voters.get(vote.voter),
        voters.get(vote.network),
        connection.ops.adapt_datetimefield_value(cast_at),
        vote.category,
        vote.excluded_reason,
        False,
        vote.prompt,
        *vote.labels,
        *vote.style,
    )


def _voter_keys(names: set[str]) -> dict[str, int]:
    imported = Voter.objects.filter(kind=Voter.Kind.IMPORTED, scope=0)
    keys = dict(imported.filter(name__in=names).values_list("name", "pk"))
    if missing := sorted(names - keys.keys()):
        voters = [Voter(kind=Voter.Kind.IMPORTED, name=name) for name in missing]
        with write_transaction():
            Voter.objects.bulk_create(voters, ignore_conflicts=True)
        keys |= imported.filter(name__in=missing).values_list("name", "pk")
    return keys


def _lock_and_find_banned(voters: Mapping[str, int]) -> set[str]:
    """A ban takes the same lock, so no vote slips past one."""
    rows = Voter.objects.filter(pk__in=voters.values()).select_for_update(no_key=True)
    return {name for name, banned_at in rows.values_list("name", "banned_at") if banned_at}
