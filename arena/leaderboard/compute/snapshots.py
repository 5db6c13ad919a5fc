"""Writing snapshots. Pages see one only when it is whole."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import TypeVar

import numpy as np
from django.db.models import Model, Q, QuerySet
from django.utils import timezone

from arena.core.database import write_transaction
from arena.leaderboard.compute.variant import Variant
from arena.leaderboard.models import Snapshot, Standing
from arena.leaderboard.records import pack_records
from arena.leaderboard.standings import STANDING_FIELDS
from ratings import Row, Table

# A page that has just chosen a snapshot may still be reading it when the next is published.
SNAPSHOTS_KEPT = 3
ROWS_PER_TRANSACTION = 200
LONGEST_FULL_FIT = timedelta(hours=1)

RowType = TypeVar("RowType", bound=Model)


def describe(snapshot: Snapshot, table: Table) -> None:
    snapshot.num_groups, snapshot.against_running = table.num_groups, table.against_current
    snapshot.style_weights = dict(table.style_weights)
    snapshot.dropped_features = list(table.dropped_features)


def standings_for(rows: Sequence[Row], table: Table, keys: Mapping[str, int]) -> list[Standing]:
    keys_by_place = np.array([keys[model] for model in table.models])
    return [
        Standing(
            submission_id=keys[row.model],
            opponents=pack_records(table, table.places[row.model], keys_by_place),
            **{name: getattr(row, name) for name in STANDING_FIELDS},
        )
        for row in rows
    ]


def write_draft(snapshot: Snapshot, standings: Sequence[Standing]) -> None:
    """Stores the snapshot, unpublished."""
    with write_transaction():
        snapshot.save()
    for standing in standings:
        standing.snapshot_id = snapshot.pk
    insert_in_batches(standings)


def publish(snapshot: Snapshot) -> None:
    """Also drops the old snapshots of its view, and drafts that a killed worker left."""
    snapshot.published = True
    with write_transaction():
        snapshot.save(update_fields=["published", "seconds"])
    view = Variant(snapshot.category, snapshot.style_control).snapshots()
    shown = view.filter(published=True).order_by("-pk").values_list("pk", "base")
    kept = {key for pair in shown[:SNAPSHOTS_KEPT] for key in pair if key is not None}
    # A later base may be on its way from the background job.
    later = Q(pk__gt=snapshot.base_id or 0, created_at__gt=timezone.now() - LONGEST_FULL_FIT)
    older = view.filter(pk__lt=snapshot.pk).exclude(pk__in=kept)
    drop(older.exclude(later, is_base=True).order_by("-pk"))


def drop(snapshots: QuerySet[Snapshot]) -> None:
    for snapshot in snapshots:
        with write_transaction():
            snapshot.delete()


def insert_in_batches(rows: Sequence[RowType]) -> None:
    """Lets votes be written in between, as SQLite has one writer."""
    for start in range(0, len(rows), ROWS_PER_TRANSACTION):
        with write_transaction():
            type(rows[0])._default_manager.bulk_create(rows[start : start + ROWS_PER_TRANSACTION])
