"""`serve` ends up with working queues, whatever has befallen its broker or its roles."""

import sqlite3
import time
from contextlib import closing

import pytest

from tests.site import Site, is_alive
from tests.support import wait_for

pytestmark = pytest.mark.long


def wait_for_new_jobs(site):
    since = time.monotonic()

    def both_ran():
        waited = time.monotonic() - since
        ages = [queue["seconds_since_job"] for queue in site.api("GET", "status/")["queues"]]
        return all(age is not None and age < waited for age in ages)

    wait_for(both_ran, site.log)


def test_the_queues_outlast_a_locked_broker_a_damaged_one_and_frozen_roles(tmp_path):
    site = Site(tmp_path, STALL_TIMEOUT=12)
    site.home.mkdir()
    path = site.home / "broker.sqlite3"
    with closing(sqlite3.connect(path)) as locked:
        locked.execute("BEGIN EXCLUSIVE")
        with site:
            wait_for_new_jobs(site)

            roles = site.roles()
            path.write_bytes(b"not a database" * 500)
            wait_for(lambda: "works again" in site.log(), site.log)
            wait_for_new_jobs(site)
            assert all(map(is_alive, roles))

            frozen = [*site.roles("web"), *site.roles("worker", "quick")]
            [other_worker] = site.roles("worker", "slow")
            for role in frozen:
                role.suspend()
            wait_for(lambda: not any(map(is_alive, frozen)), site.log)
            wait_for_new_jobs(site)
            assert is_alive(other_worker)
            assert len(site.log()) < 100_000
