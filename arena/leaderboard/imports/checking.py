"""An import's first half: read every row, and set the new votes aside."""

import hashlib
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
from arena.leaderboard.imports.repeats import FileContents
from arena.leaderboard.imports.screening import Screening
from arena.leaderboard.imports.staging import BATCH_SIZE, BATCH_SIZE_WITH_TEXT, stage_votes, unstage
from arena.leaderboard.imports.tracking import Run
from arena.submissions.models import HELPER_TYPES, Status, Submission
from ratings.formats import FormatError, Vote, limits, read_votes
from ratings.formats.reader import describe_skips

CLASHES_NAMED = 20


class Source(NamedTuple):
    path: Path
    name: str


def check_files(run: Run, sources: Sequence[Source]) -> None:
    """Raises `FormatError`, or leaves the import storing."""
    check = _Check(run)
    skipped: Counter[str] = Counter()
    salt = fingerprint("imported addresses", "").encode()
    for done, (path, name) in enumerate(sources):
        report = partial(_report, run, done, len(sources))
        check.add_file(
            read_votes(
                path, name=name, text=run.record.text, salt=salt, skipped=skipped, progress=report
            )
        )
    if not check.num_read:
        cause = f"holds no votes. {describe_skips(skipped)}".strip()
        raise FormatError(cause, file=run.record.name)
    check.leave_a_void_import_void()
    names = sorted(+check.new_votes_of)
    if not run.record.merge:
        _refuse_clashes(names, run.record)
    run.update(
        state=VoteImport.State.STORING,
        progress=0,
        num_read=check.num_read,
        skipped=dict(skipped),
        flagged=check.screening.flags(),
        model_names=names,
        overlaps=sorted(check.overlaps),
        after_vote=StoredVote.objects.aggregate(last=Max("id"))["last"] or 0,
    )


def _report(run: Run, done: int, files: int, share: float) -> None:
    run.report((done + share) / files)


class _Check:
    """Votes of a void import count as new, so that a mended file can take its place."""

    def __init__(self, run: Run) -> None:
        self._run, self._record = run, run.record
        self.screening = Screening()
        self.num_read = 0
        self.new_votes_of: Counter[str] = Counter()
        self.overlaps: set[int] = set()
        self._num_void = 0
        void = VoteImport.objects.exclude(voided_at=None).defer("model_names")
        self._void = {each.pk: (each.vote_ids(), each.num_added) for each in void}
        rated = Submission.objects.exclude(submission_type__in=HELPER_TYPES)
        self._all_names = set(rated.values_list("submission_id", flat=True))

    def add_file(self, votes: Iterator[Vote]) -> None:
        contents = FileContents(self._record)
        size = BATCH_SIZE_WITH_TEXT if self._record.text else BATCH_SIZE
        known_rows: Counter[int | None] = Counter()
        batches, void_before = [], self._num_void
        while batch := list(islice(votes, size)):
            self.num_read += len(batch)
            new, known = self._split(batch)
            known_rows.update(vote.row_digest for vote in known)
            self._count_models(new)
            lacking_text = _lacking_text(known) if self._record.text else []
            if new or lacking_text:
                self._run.claim.check()
                batches.append(stage_votes(self._record, new, for_text=lacking_text))
            self.screening.add(batch)
            contents.add(batch)
        held, void = self._repeated_rows(contents) if batches else (Counter(), Counter())
        self._num_void = max(self._num_void, void_before + void.total())
        held.subtract(known_rows)
        if held := +held:
            for key in batches:
                self._run.claim.check()
                self.new_votes_of.subtract(unstage(key, held))
        if batches:
            contents.save()

    def leave_a_void_import_void(self) -> None:
        """The very same votes again are no mended file."""
        num_new = self.new_votes_of.total() // 2
        sizes = {self._void[key][1] for key in self.overlaps}
        if num_new == self._num_void and num_new in sizes:
            self._run.discard()
            self.new_votes_of.clear()

    def _split(self, votes: Sequence[Vote]) -> tuple[list[Vote], list[Vote]]:
        """The new and the known, each in the file's order and under its key in this arena."""
        keys = [key for vote in votes for key in (vote.key, vote.former_key) if key]
        rows = StoredVote.objects.filter(key__in=keys).values_list("key", "pk", "battle")
        stored = {key: None if battle else self._void_import_of(pk) for key, pk, battle in rows}
        new, known, again = [], [], []
        for vote in votes:
            key = vote.former_key if vote.former_key in stored else vote.key
            if key not in stored:
                new.append(vote)
            elif (void_import := stored[key]) and not vote.excluded_reason:
                self.overlaps.add(void_import)
                again.append(vote._replace(key=_next_key(key), former_key=""))
            else:
                known.append(vote._replace(key=key))
        if not again:
            return new, known
        before = self._num_void
        new_again, known_again = self._split(again)
        self._num_void = before + len(new_again)
        return new_again + new, known_again + known

    def _void_import_of(self, vote_id: int) -> int | None:
        return next((key for key, (ids, _) in self._void.items() if vote_id in ids), None)

    def _repeated_rows(self, contents: FileContents) -> tuple[Counter[int | None], Counter[int]]:
        """The file's rows that the arena holds already, and those that a void import holds."""
        repeats = list(contents.repeats())
        void_imports = {each.pk for each, _ in repeats if each.pk in self._void and each.num_added}
        self.overlaps |= void_imports
        held: Counter[int | None] = Counter()
        void: Counter[int] = Counter()
        for earlier, rows in repeats:
            if earlier.pk in void_imports:
                void |= rows
            # One that added nothing only repeated the import that is now void.
            elif earlier.num_added or earlier == self._record or not void_imports:
                held |= rows
        return held, void

    def _count_models(self, votes: Sequence[Vote]) -> None:
        playing = [name for vote in votes for name in (vote.model_a, vote.model_b)]
        self.new_votes_of.update(playing)
        self._all_names.update(playing)
        if len(self._all_names) > limits.MAX_MODELS:
            cause = f"would take the arena past its limit of {limits.MAX_MODELS:,} models"
            raise FormatError(cause, file=self._record.name)


def _next_key(key: str) -> str:
    return hashlib.blake2b(f"after {key}".encode(), digest_size=16).hexdigest()


def _lacking_text(known: Sequence[Vote]) -> list[Vote]:
    """Only imported votes: a file must not bring back what a voter here has deleted."""
    imported = StoredVote.objects.filter(key__in=[vote.key for vote in known], battle=None)
    keys = set(imported.filter(imported_text=None).values_list("key", flat=True))
    return [vote for vote in known if vote.key in keys and vote.conversation_a]


def _refuse_clashes(names: Sequence[str], vote_import: VoteImport) -> None:
    own = Submission.objects.exclude(status=Status.EXTERNAL).values_list("submission_id", flat=True)
    if clashes := sorted(set(own).intersection(names)):
        more = f" and {len(clashes) - CLASHES_NAMED} more" if clashes[CLASHES_NAMED:] else ""
        raise FormatError(
            f"names this arena's own {', '.join(clashes[:CLASHES_NAMED])}{more}. If those are the "
            "same models, import it with Merge (--merge). If not, rename them in the file.",
            file=vote_import.name,
        )
