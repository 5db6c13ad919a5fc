"""Locks that hold across processes and machines, and that a killed holder gives up by itself."""

import logging
import threading
import uuid
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django.db import Error as DatabaseError
from django.db import connection
from django.db.models import Expression, QuerySet
from django.db.models.functions import Now

from arena.core.database import write_transaction
from arena.core.models import Lease

logger = logging.getLogger(__name__)

LEASE_SECONDS = 15.0
RENEW_EVERY_SECONDS = 2.0

# Renews these leases in one write, and returns those that are lost.
Renew = Callable[[list[Any]], set[Any]]

_on_loss: dict[tuple[Renew, Hashable], Callable[[], object]] = {}
_changed = threading.Condition()
_renewer: threading.Thread | None = None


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
    try:
        with renewing(_renew_claims, claim, on_loss=claim.lost.set):
            yield claim
    finally:
        with write_transaction():
            _row(claim).delete()


@contextmanager
def renewing(renew: Renew, lease: Hashable, *, on_loss: Callable[[], object]) -> Iterator[None]:
    """Keeps a lease alive. One thread renews all that a process holds, and calls `on_loss`."""
    global _renewer
    with _changed:
        if _renewer is None or not _renewer.is_alive():
            _renewer = threading.Thread(target=_keep_renewing, name="leases", daemon=True)
            _renewer.start()
        _on_loss[renew, lease] = on_loss
        _changed.notify()
    try:
        yield
    finally:
        with _changed:
            del _on_loss[renew, lease]
            _changed.notify()


def held_leases(prefix: str = "") -> set[str]:
    leases = Lease.objects.filter(name__startswith=prefix, expires_at__gt=Now())
    return set(leases.values_list("name", flat=True))


def _row(claim: Claim) -> QuerySet[Lease]:
    return Lease.objects.filter(name=claim.name, holder=claim.holder)


def lease_expiry(seconds: float) -> Expression:
    # The database's clock is the only one that all machines share.
    return Now() + timedelta(seconds=seconds)


@write_transaction()
def _acquire(claim: Claim) -> bool:
    Lease.objects.filter(name=claim.name, expires_at__lte=Now()).delete()
    lease = Lease(name=claim.name, holder=claim.holder, expires_at=lease_expiry(LEASE_SECONDS))
    Lease.objects.bulk_create([lease], ignore_conflicts=True)
    return _row(claim).exists()


@write_transaction()
def _renew_claims(claims: list[Claim]) -> set[Claim]:
    expiry = lease_expiry(LEASE_SECONDS)
    return {claim for claim in claims if not _row(claim).update(expires_at=expiry)}


def _keep_renewing() -> None:
    while True:
        with _changed:
            _changed.wait_for(lambda: _on_loss)
            if _changed.wait_for(lambda: not _on_loss, RENEW_EVERY_SECONDS):
                continue
            held = list(_on_loss)
        for renew in {renew for renew, _ in held}:
            _renew_all(renew, [lease for kind, lease in held if kind is renew])


def _renew_all(renew: Renew, leases: list[Hashable]) -> None:
    try:
        lost = renew(leases)
    except DatabaseError as error:
        logger.warning("Could not renew %d leases: %s", len(leases), error)
        return
    finally:
        connection.close()
    with _changed:
        for lease in lost:
            if on_loss := _on_loss.get((renew, lease)):
                on_loss()
