import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from arena.celery import app
from arena.cli.serving.scheduler import Scheduler
from arena.core.broker import prune_broker, repair_broker
from arena.core.jobs import enqueue


@pytest.fixture
def path(settings):
    settings.RINGSIDE_BROKER_FILE.unlink(missing_ok=True)
    repair_broker()
    yield settings.RINGSIDE_BROKER_FILE
    repair_broker()


@pytest.fixture
def tick(path):
    """Has one scheduler queue a periodic job."""
    scheduler = Scheduler(app, lazy=True)
    entry = scheduler.add(name="tick", task="tick", schedule=1, options={"queue": "quick"})
    yield lambda: scheduler.apply_entry(entry, scheduler.producer)
    scheduler.close()


def run(path, statement):
    with closing(sqlite3.connect(path)) as broker, broker:
        return broker.execute(statement).fetchall()


def waiting(path):
    return len(run(path, "SELECT 1 FROM kombu_message WHERE visible"))


DAMAGE = {
    "overwritten": lambda path: path.write_bytes(b"not a database" * 500),
    "pages lost": lambda path: path.write_bytes(path.read_bytes()[:4096].ljust(40960, b"\xff")),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:5000]),
    "emptied": lambda path: path.write_bytes(b""),
    "deleted": lambda path: path.unlink(),
    "table dropped": lambda path: run(path, "DROP TABLE kombu_message"),
}


def test_roles_that_start_together_find_both_queues_made(path):
    path.unlink()

    def start(_):
        repair_broker()
        return sorted(run(path, "SELECT name FROM kombu_queue"))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(start, range(4))) == [[("quick",), ("slow",)]] * 4


def test_a_sound_file_keeps_its_messages(path, tick):
    tick()
    repair_broker()
    prune_broker()
    assert waiting(path) == 1


def test_a_file_with_a_write_ahead_log_keeps_its_messages(path, tick):
    tick()
    run(path, "PRAGMA journal_mode=WAL")
    repair_broker()
    tick()
    assert waiting(path) == 2


@pytest.mark.parametrize("damage", DAMAGE)
def test_the_scheduler_replaces_a_damaged_file(path, tick, damage):
    tick()
    DAMAGE[damage](path)
    tick()
    tick()
    assert waiting(path) == 1


def refuse_messages(path):
    """The same kind of error as the loser of a race for a queue gets."""
    refusal = "SELECT RAISE(ABORT, 'UNIQUE constraint failed')"
    run(path, f"CREATE TRIGGER refuse BEFORE INSERT ON kombu_message BEGIN {refusal}; END")


def test_the_scheduler_outlasts_an_error_and_logs_it_once(path, tick, caplog):
    refuse_messages(path)
    for _ in range(3):
        tick()
    run(path, "DROP TRIGGER refuse")
    tick()
    assert waiting(path) == 1
    assert [record.levelname for record in caplog.records] == ["ERROR", "WARNING"]


def test_a_process_can_queue_jobs_again_after_an_error(
    path, db, django_capture_on_commit_callbacks
):
    refuse_messages(path)
    with django_capture_on_commit_callbacks(execute=True):
        enqueue("lost")
    run(path, "DROP TRIGGER refuse")
    with django_capture_on_commit_callbacks(execute=True):
        enqueue("queued")
    assert waiting(path) == 1
