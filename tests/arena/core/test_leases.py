import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
from django.db import connection
from django.utils import timezone

from arena.core import leases
from arena.core.leases import LeaseLost, held_leases, hold_lease
from arena.core.models import Lease
from tests.support import wait_for

pytestmark = pytest.mark.django_db(transaction=True)


def test_a_held_lease_is_refused_until_it_is_released():
    with hold_lease("work") as first, hold_lease("work") as second:
        assert (first is not None, second, held_leases()) == (True, None, {"work"})
    assert held_leases() == set()


def test_the_lease_of_a_dead_holder_is_taken_over():
    past = timezone.now() - timedelta(seconds=1)
    Lease.objects.create(name="work", holder=uuid.uuid4(), expires_at=past)
    with hold_lease("work") as claim:
        assert Lease.objects.get().holder == claim.holder


def test_a_living_holder_renews_its_lease(monkeypatch):
    monkeypatch.setattr(leases, "RENEW_EVERY_SECONDS", 0.1)
    with hold_lease("work"):
        first_expiry = Lease.objects.get().expires_at
        assert wait_for(lambda: Lease.objects.get().expires_at > first_expiry, "a renewal")


def test_a_replaced_holder_learns_it_and_spares_its_successor(monkeypatch):
    monkeypatch.setattr(leases, "RENEW_EVERY_SECONDS", 0.1)
    with hold_lease("work") as claim:
        Lease.objects.update(holder=uuid.uuid4())
        claim.lost.wait(60)
        with pytest.raises(LeaseLost):
            claim.check()
    assert Lease.objects.count() == 1


def test_one_of_many_racers_wins():
    together = Barrier(8)

    def race(_):
        together.wait()
        with hold_lease("work") as claim:
            together.wait()
        connection.close()
        return claim is not None

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(race, range(8))) == 1
