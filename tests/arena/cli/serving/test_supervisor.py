import sys
import time

import pytest

from arena.cli.serving.supervisor import Role, kill_stalled_roles, stop_roles
from tests.support import wait_for

PATIENCE = 100


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Starts a role that reports once, and then stalls."""
    program = tmp_path / "role"
    program.write_text("#!/bin/sh\nprintf . >&0\nexec sleep 600\n")
    program.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(program))
    roles = []

    def start_role(name):
        roles.append(role := Role([name], grace_seconds=1))
        role.keep_running()
        wait_for(lambda: role.has_worked_within(PATIENCE), "its report")
        return role

    yield start_role
    stop_roles(roles)


def let_time_pass(monkeypatch):
    clock = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: clock() + PATIENCE + 1)


def test_workers_are_spared_while_the_scheduler_gives_them_nothing(start, monkeypatch, caplog):
    worker, scheduler = start("worker"), start("scheduler")
    let_time_pass(monkeypatch)
    kill_stalled_roles(webs=[], workers=[worker], scheduler=scheduler, seconds=PATIENCE)
    assert caplog.messages == ["The scheduler has stopped working."]


def test_a_worker_that_takes_none_of_the_schedulers_jobs_is_killed(start, monkeypatch, caplog):
    worker = start("worker")
    let_time_pass(monkeypatch)
    scheduler = start("scheduler")
    kill_stalled_roles(webs=[], workers=[worker], scheduler=scheduler, seconds=PATIENCE)
    assert caplog.messages == ["The worker has stopped working."]
