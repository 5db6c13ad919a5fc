"""Locks that hold across processes and machines, and that a killed holder gives up by itself."""

import logging
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta

from django.db import Error as DatabaseError
from django.db import connection
from django.db.models import Expression, QuerySet
from django.db.models.functions import Now

from arena.core.database import write_transaction
from arena.core.models import Lease

logger = logging.getLogger(__name__)

LEASE_SECONDS = 15.0


class LeaseLost(Exception):
    """The holder stalled for so long that another has taken over its work."""


@dataclass(frozen=True)
class Claim:
    name: str
    holder: uuid.UUID = field(default_factory=uuid.uuid4)
    lost: threading.Event = field(default_factory=threading.Event)

    def check(self) -> None:
        """Long work calls this between its steps."""
        if self.lost.is_set():
            raise LeaseLost(self.name)


@contextmanager
def hold_lease(name: str) -> Iterator[Claim | None]:
    """Yields a claim, renewed in the background, or None if someone else holds the lease."""
    claim = Claim(name)
    if not _acquire(claim):
        yield None
        return
    finished = threading.Event()
    threading.Thread(target=_keep_renewing, args=(claim, finished), daemon=True).start()
    try:
        yield claim
    finally:
        finished.set()
        with write_transaction():
            _row(claim).delete()


def held_leases(prefix: str = "") -> set[str]:
    leases = Lease.objects.filter(name__startswith=prefix, expires_at__gt=Now())
    return set(leases.values_list("name", flat=True))


def _row(claim: Claim) -> QuerySet[Lease]:
    return Lease.objects.filter(name=claim.name, holder=claim.holder)


def _expiry() -> Expression:
    # The database's clock is the only one that all machines share.
    return Now() + timedelta(seconds=LEASE_SECONDS)


@write_transaction()
def _acquire(claim: Claim) -> bool:
    Lease.objects.filter(name=claim.name, expires_at__lte=Now()).delete()
    lease = Lease(name=claim.name, holder=claim.holder, expires_at=_expiry())
    Lease.objects.bulk_create([lease], ignore_conflicts=True)
    return _row(claim).exists()


def _keep_renewing(claim: Claim, finished: threading.Event) -> None:
    while not finished.wait(LEASE_SECONDS / 5):
        try:
            with write_transaction():
                if not _row(claim).update(expires_at=_expiry()):
                    claim.lost.set()
                    return
        except DatabaseError as error:
            logger.warning("Could not renew the lease %s: %s", claim.name, error)
        finally:
            connection.close()
