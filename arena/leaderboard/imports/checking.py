"""An import's first half: read every row, and set the new votes aside."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from django.db.models import Max

from arena.battles.models import Vote as StoredVote
from arena.core.encryption import fingerprint
from arena.leaderboard.imports.models import VoteImport
from arena.leaderboard.imports.screening import Screening
from arena.leaderboard.imports.staging import BATCH_SIZE, stage_votes
from arena.leaderboard.imports.tracking import Run
from arena.submissions.models import HELPER_TYPES, Submission
from ratings.formats import FormatError, Vote, limits, read_votes
from ratings.formats.reader import describe_skips


class Source(NamedTuple):
    path: Path
    name: str


def check_files(run: Run, sources: Sequence[Source]) -> None:
    """Raises `FormatError`, or leaves the import storing."""
    skipped: Counter[str] = Counter()
    screening, num_read = Screening(), 0
    names: set[str] = set()
    rated = Submission.objects.exclude(submission_type__in=HELPER_TYPES)
    all_names = set(rated.values_list("submission_id", flat=True))
    votes = _read(run, sources, skipped)
    while batch := list(islice(votes, BATCH_SIZE)):
        num_read += len(batch)
        if fresh := _not_yet_stored(batch):
            playing = {name for vote in fresh for name in (vote.model_a, vote.model_b)}
            names |= playing
            all_names |= playing
            _check_room(len(all_names), run.record)
            run.claim.check()
            stage_votes(run.record, fresh)
        screening.add(batch)
    if not num_read:
        raise FormatError(
            f"holds no votes. {describe_skips(skipped)}".strip(), file=run.record.name
        )
    run.update(
        state=VoteImport.State.STORING,
        progress=0,
        num_read=num_read,
        skipped=dict(skipped),
        flagged=screening.flags(),
        model_names=sorted(names),
        after_vote=StoredVote.objects.aggregate(last=Max("id"))["last"] or 0,
    )


def _read(run: Run, sources: Sequence[Source], skipped: Counter[str]) -> Iterator[Vote]:
    def report(done: int, share: float) -> None:
        run.report((done + share) / len(sources))

    salt = fingerprint("imported addresses", "").encode()
    for done, (path, name) in enumerate(sources):
        yield from read_votes(
            path, name=name, salt=salt, skipped=skipped, progress=partial(report, done)
        )


def _not_yet_stored(votes: Sequence[Vote]) -> list[Vote]:
    keys = [key for vote in votes for key in (vote.key, vote.former_key) if key]
    stored = set(StoredVote.objects.filter(key__in=keys).values_list("key", flat=True))
    return [vote for vote in votes if vote.key not in stored and vote.former_key not in stored]


def _check_room(num_models: int, vote_import: VoteImport) -> None:
    if num_models > limits.MAX_MODELS:
        cause = f"would take the arena past its limit of {limits.MAX_MODELS:,} models"
        raise FormatError(cause, file=vote_import.name)
