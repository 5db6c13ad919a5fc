"""Slower jobs that run after the plain leaderboard has changed, and never hold it up."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from arena.core.database import write_transaction
from arena.core.leases import Claim, held_leases, hold_lease
from arena.leaderboard.models import Progress, Snapshot
from arena.leaderboard.standings import latest_snapshot

# In an arena where votes never stop, each job takes at most a fifth of one core.
REST_PER_SECOND_OF_WORK = 4


def rest(name: str, started: float, signature: str = "") -> None:
    """`started` is the monotonic time at which the job's work began."""
    pause = timedelta(seconds=REST_PER_SECOND_OF_WORK * (time.monotonic() - started))
    with write_transaction():
        Progress(name, signature, timezone.now() + pause).save()


@dataclass(frozen=True)
class ThrottledJob:
    """`work` says whether it finished. If not, it runs again after its rest."""

    name: str
    work: Callable[[Claim], bool]

    @property
    def _lease(self) -> str:
        return f"ratings:{self.name}"

    def is_waiting(self, latest: Snapshot | None) -> bool:
        return self._signature_to_follow(latest) is not None and not held_leases(self._lease)

    def run(self) -> None:
        with hold_lease(self._lease) as claim:
            if claim is None or (signature := self._signature_to_follow(latest_snapshot())) is None:
                return
            started, finished = time.monotonic(), False
            try:
                finished = self.work(claim)
            finally:
                rest(self.name, started, signature if finished else "")

    def _signature_to_follow(self, latest: Snapshot | None) -> str | None:
        if latest is None:
            return None
        at_ease = Q(signature=latest.signature) | Q(rest_until__gt=timezone.now())
        return (
            None if Progress.objects.filter(at_ease, name=self.name).exists() else latest.signature
        )
