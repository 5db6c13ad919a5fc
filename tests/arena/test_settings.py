import runpy

import pytest
from django.core.exceptions import ImproperlyConfigured

from arena.settings import battles, database, evaluations, jobs, submissions


def load(module, monkeypatch, **variables):
    for name, value in variables.items():
        monkeypatch.setenv(f"RINGSIDE_{name}", value)
    return runpy.run_path(module.__file__)


@pytest.mark.parametrize(
    ("module", "name"),
    [
        (battles, "MAX_TURNS"),
        (evaluations, "EVALUATION_CONCURRENCY"),
        (submissions, "MAX_CONTEXT_TOKENS"),
    ],
)
def test_a_limit_cannot_be_zero(monkeypatch, module, name):
    assert load(module, monkeypatch, **{name: "1"})[f"RINGSIDE_{name}"] == 1
    with pytest.raises(ImproperlyConfigured, match=f"{name} must be a whole number, 1 or more"):
        load(module, monkeypatch, **{name: "0"})


def test_a_cluster_may_have_no_gpu(monkeypatch):
    assert load(submissions, monkeypatch, KSERVE_GPU_COUNT="0")["RINGSIDE_KSERVE_GPU_COUNT"] == 0


def test_redis_is_not_the_cache_that_single_sign_on_needs(monkeypatch):
    assert "CACHES" not in load(jobs, monkeypatch, REDIS_URL="redis://redis.invalid")


def test_an_old_sqlite_is_refused(monkeypatch):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 34, 1))
    with pytest.raises(ImproperlyConfigured, match=r"needs SQLite 3\.35 or newer"):
        load(database, monkeypatch, DATABASE_URL="")
