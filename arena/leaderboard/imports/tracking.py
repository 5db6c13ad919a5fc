"""Recording how far an import has come."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from django.db.models import QuerySet

from arena.battles.voting.bulk_writes import yielding_transaction
from arena.core.database import write_transaction
from arena.core.leases import Claim
from arena.leaderboard.imports.models import VoteImport

REPORT_EVERY_SECONDS = 0.5

Watcher = Callable[[VoteImport], None]


@dataclass
class Run:
    """An import in the hands of the process that holds the lease."""

    record: VoteImport
    claim: Claim
    watch: Watcher | None = None
    _reported_at: float = field(default=0.0, init=False)

    def update(self, **columns: Any) -> None:
        self.claim.check()
        with write_transaction():
            VoteImport.objects.filter(pk=self.record.pk).update(**columns)
        for name, value in columns.items():
            setattr(self.record, name, value)
        if self.watch:
            self.watch(self.record)

    def discard(self) -> None:
        """Forgets what has been checked so far."""
        delete_one_by_one(self.record.batches.all())
        delete_one_by_one(self.record.files.all())

    def report(self, share: float) -> None:
        self.claim.check()
        if time.monotonic() - self._reported_at >= REPORT_EVERY_SECONDS:
            self.update(progress=share)
            self._reported_at = time.monotonic()


def delete_one_by_one(rows: QuerySet[Any]) -> None:
    for key in list(rows.values_list("pk", flat=True)):
        with yielding_transaction():
            rows.filter(pk=key).delete()
