"""Models that are known only from imported votes."""

from collections.abc import Iterable

from arena.submissions.lifecycle.roster import roster_lock
from arena.submissions.models import Status, Submission


def external_models(names: Iterable[str]) -> dict[str, int]:
    """The primary key for each name. A name that is already an id keeps its row."""
    wanted = set(names)
    found = _primary_keys(wanted)
    if missing := wanted - found.keys():
        rows = [
            Submission(submission_id=name, model_repo=name, status=Status.EXTERNAL)
            for name in sorted(missing)
        ]
        with roster_lock():
            Submission.objects.bulk_create(rows, ignore_conflicts=True, batch_size=500)
        found |= _primary_keys(missing)
    return found


def _primary_keys(names: set[str]) -> dict[str, int]:
    rows = Submission.objects.only("submission_id").in_bulk(names, field_name="submission_id")
    return {name: row.pk for name, row in rows.items()}
