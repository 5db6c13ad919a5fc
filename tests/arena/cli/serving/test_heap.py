import time

import psutil
import pytest

from arena.cli.serving.supervisor import Role


@pytest.mark.parametrize(("setting", "heaps"), [(None, "1"), ("3", "3")])
def test_a_role_has_one_heap_unless_the_operator_chose_a_number(setting, heaps, monkeypatch):
    monkeypatch.delenv("MALLOC_ARENA_MAX", raising=False)
    if setting:
        monkeypatch.setenv("MALLOC_ARENA_MAX", setting)
    before = set(psutil.Process().children())
    role = Role(["scheduler"], grace_seconds=0)
    role.keep_running()
    try:
        (child,) = set(psutil.Process().children()) - before
        assert child.environ()["MALLOC_ARENA_MAX"] == heaps
    finally:
        role.wait_until_stopped(asked_at=time.monotonic())
