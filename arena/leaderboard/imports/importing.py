"""Starting imports, and seeing them through. One process works on them at a time."""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.core.files.uploadedfile import UploadedFile
from django.db.models import Q, QuerySet
from django.utils import timezone

from arena.accounts.access import require_operator
from arena.accounts.models import User
from arena.battles.voting.bulk_writes import yielding_transaction
from arena.core.audit import actor_name, record_action
from arena.core.database import write_transaction
from arena.core.errors import InvalidInput
from arena.core.jobs import enqueue
from arena.core.leases import Claim, hold_lease
from arena.leaderboard.imports.checking import Source, check_files
from arena.leaderboard.imports.models import UploadPiece, VoteImport
from arena.leaderboard.imports.storing import store_votes
from arena.leaderboard.imports.tracking import Run, Watcher, delete_one_by_one
from ratings.formats import FormatError
from ratings.formats.errors import printable

State = VoteImport.State

LEASE = "imports"
TASK = "arena.leaderboard.imports.tasks.run_imports"
MAX_UPLOAD_BYTES = settings.RINGSIDE_MAX_UPLOAD_MIB * 2**20
PIECE_BYTES = 2**20
SCRATCH_PREFIX = ".upload-being-read-"
MOST_ATTEMPTS = 3
LONGEST_UPLOAD = timedelta(hours=1)


def import_files(
    paths: Sequence[str],
    *,
    exclude_flagged: bool = False,
    merge: bool = False,
    text: bool = False,
    watch: Watcher | None = None,
    on_wait: Callable[[], None] = lambda: None,
) -> VoteImport:
    """Imports files of this machine, in this process. It returns done or failed."""
    distinct = {Path(path).absolute(): path for path in paths}.values()
    sources = [Source(Path(path), path) for path in distinct]
    with _turn(on_wait) as claim:
        _finish_others(claim, watch)
        name = ", ".join(source.path.name for source in sources)
        record = _create(
            name, State.CHECKING, None, exclude_flagged=exclude_flagged, merge=merge, text=text
        )
        run = Run(record, claim, watch)
        _check(run, sources)
        if record.state == State.STORING:
            store_votes(run)
    return record


def upload_file(
    file: UploadedFile,
    *,
    exclude_flagged: bool,
    merge: bool = False,
    text: bool = False,
    actor: User,
) -> VoteImport:
    """Keeps the file for a worker to import."""
    require_operator(actor)
    if (file.size or 0) > MAX_UPLOAD_BYTES:
        limit = f"{MAX_UPLOAD_BYTES / 2**20:g} MiB"
        raise InvalidInput({"file": f"The limit is {limit}. Gzip it, or use `ringside import`."})
    options = {"exclude_flagged": exclude_flagged, "merge": merge, "text": text}
    record = _create(file.name or "upload", State.RECEIVING, actor, **options)
    file.seek(0)
    while data := file.read(PIECE_BYTES):
        with yielding_transaction():
            UploadPiece.objects.create(vote_import=record, data=data)
    with write_transaction():
        VoteImport.objects.filter(pk=record.pk, state=State.RECEIVING).update(state=State.WAITING)
        enqueue(TASK, queue="slow")
    record.refresh_from_db()
    return record


def finish_imports() -> None:
    """Takes up uploads, and whatever a killed process has left."""
    if _unfinished().exists():
        with hold_lease(LEASE) as claim:
            if claim is not None:
                _finish_others(claim, None)


@contextmanager
def _turn(on_wait: Callable[[], None]) -> Iterator[Claim]:
    while True:
        with hold_lease(LEASE) as claim:
            if claim is not None:
                yield claim
                return
        on_wait()
        time.sleep(1)


@write_transaction()
def _create(name: str, state: str, actor: User | None, **options: bool) -> VoteImport:
    record = VoteImport.objects.create(
        name=printable(name)[:255],
        state=state,
        created_by=actor_name(actor),
        **options,
    )
    chosen = [name for name, is_on in options.items() if is_on]
    record_action(actor, "import votes", target=record, detail=", ".join([record.name, *chosen]))
    return record


def _unfinished() -> QuerySet[VoteImport]:
    abandoned = Q(state=State.RECEIVING, created_at__lt=timezone.now() - LONGEST_UPLOAD)
    under_way = Q(state__in=[State.WAITING, State.CHECKING, State.STORING])
    return VoteImport.objects.filter(abandoned | under_way).order_by("pk")


def _finish_others(claim: Claim, watch: Watcher | None) -> None:
    # One that is storing goes first: until it is done, no other can tell which votes are new.
    while record := _unfinished().filter(state=State.STORING).first() or _unfinished().first():
        run = Run(record, claim, watch)
        if record.state == State.STORING:
            delete_one_by_one(record.pieces.all())
            store_votes(run)
        elif record.error:
            _fail(run, record.error)
        elif record.state == State.RECEIVING or not record.pieces.exists():
            _fail(run, "It was interrupted before the whole file was read. Import it again.")
        elif record.attempts >= MOST_ATTEMPTS:
            _fail(run, f"The worker stopped {MOST_ATTEMPTS} times while reading this file.")
        else:
            _check_upload(run)


def _check_upload(run: Run) -> None:
    record = run.record
    run.update(state=State.CHECKING, progress=0, attempts=record.attempts + 1)
    run.discard()
    for leftover in settings.RINGSIDE_HOME.glob(f"{SCRATCH_PREFIX}*"):
        leftover.unlink(missing_ok=True)
    with tempfile.NamedTemporaryFile(dir=settings.RINGSIDE_HOME, prefix=SCRATCH_PREFIX) as file:
        for key in list(record.pieces.order_by("pk").values_list("pk", flat=True)):
            file.write(UploadPiece.objects.get(pk=key).data)
        file.flush()
        _check(run, [Source(Path(file.name), record.name)])


def _check(run: Run, sources: Sequence[Source]) -> None:
    try:
        check_files(run, sources)
    except FormatError as error:
        _fail(run, str(error))


def _fail(run: Run, error: str) -> None:
    # The error is stored first, so that a half-deleted file is never taken for a whole one.
    run.update(error=error)
    run.discard()
    delete_one_by_one(run.record.pieces.all())
    run.update(state=State.FAILED, finished_at=timezone.now())
