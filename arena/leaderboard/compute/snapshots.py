"""Writing snapshots. Pages see one only when it is whole."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np
from django.db.models import Model, QuerySet

from arena.core.database import write_transaction
from arena.leaderboard.models import Snapshot, Standing
from arena.leaderboard.records import pack_records
from arena.leaderboard.standings import STANDING_FIELDS
from ratings import Table

# A page that has just chosen a snapshot may still be reading it when the next is published.
SNAPSHOTS_KEPT = 3
ROWS_PER_TRANSACTION = 200

RowType = TypeVar("RowType", bound=Model)


def write_draft(snapshot: Snapshot, table: Table, keys: Mapping[str, int]) -> None:
    """Stores the snapshot, unpublished, with a standing for each of the table's models."""
    snapshot.num_battles, snapshot.num_groups = table.num_battles, table.num_groups
    snapshot.style_weights = dict(table.style_weights)
    with write_transaction():
        snapshot.save()
    keys_by_place = np.array([keys[model] for model in table.models])
    standings = [
        Standing(
            snapshot_id=snapshot.pk,
            submission_id=keys[row.model],
            opponents=pack_records(table, table.places[row.model], keys_by_place),
            **{name: getattr(row, name) for name in STANDING_FIELDS},
        )
        for row in table.rows
    ]
    insert_in_batches(standings)


def publish(snapshot: Snapshot) -> None:
    """Also drops the old snapshots of its view, and drafts that a killed worker left."""
    snapshot.published = True
    with write_transaction():
        snapshot.save(update_fields=["published", "seconds"])
    view = Snapshot.objects.filter(category=snapshot.category, style_control=snapshot.style_control)
    kept = view.filter(published=True).order_by("-pk").values_list("pk", flat=True)
    drop(view.filter(pk__lt=snapshot.pk).exclude(pk__in=list(kept[:SNAPSHOTS_KEPT])))


def drop(snapshots: QuerySet[Snapshot]) -> None:
    for snapshot in snapshots:
        with write_transaction():
            snapshot.delete()


def insert_in_batches(rows: Sequence[RowType]) -> None:
    """Lets votes be written in between, as SQLite has one writer."""
    for start in range(0, len(rows), ROWS_PER_TRANSACTION):
        with write_transaction():
            type(rows[0])._default_manager.bulk_create(rows[start : start + ROWS_PER_TRANSACTION])
