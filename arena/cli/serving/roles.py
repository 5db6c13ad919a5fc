"""One process for each role. `serve` runs them together; on many machines each runs alone."""

import os
import socket
import threading
import time
import warnings
from contextlib import suppress

import click

from arena.cli.serving.listening import address_options, listen
from arena.cli.serving.supervisor import exit_with_supervisor, report_progress
from arena.cli.site import load_site, open_site
from inference.start_up import long_lived_objects

QUEUES = ("quick", "slow")
# Jobs mostly wait for the network, the database or a model server, so threads are enough.
THREADS_PER_QUEUE = 8
MAX_WEBSOCKET_FRAME_BYTES = 2**17
SHUTDOWN_SECONDS = 10


@click.command()
@address_options
@click.option("--fd", type=int, hidden=True, help="A socket that is already listening.")
def web(host: str, port: int, fd: int | None) -> None:
    """Serve the pages, the API and the battles."""
    import uvicorn
    from django.urls import get_resolver

    exit_with_supervisor()
    listener = listen(host, port) if fd is None else socket.socket(fileno=fd)
    load_site()

    async def on_turn_of_event_loop() -> None:
        report_progress()

    config = uvicorn.Config(
        "arena.asgi:application",
        lifespan="on",
        log_config=None,
        access_log=False,
        # arena.asgi reads these, from trusted proxies only.
        proxy_headers=False,
        server_header=False,
        ws_max_size=MAX_WEBSOCKET_FRAME_BYTES,
        # Frames are a few words long, so compressing costs more than it saves.
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        callback_notify=on_turn_of_event_loop,
        timeout_notify=1,
    )
    with long_lived_objects():
        config.load()
        get_resolver().url_patterns  # noqa: B018 (imports every view)
    uvicorn.Server(config).run(sockets=[listener])


@click.command()
@click.option(
    "--queue",
    "queues",
    type=click.Choice(QUEUES),
    multiple=True,
    default=QUEUES,
    help="quick: ratings and the reconciler. slow: pipelines, imports and evaluations. "
    "Both by default; a worker for each keeps ratings from ever waiting.",
)
def worker(queues: tuple[str, ...]) -> None:
    """Run background jobs."""
    exit_with_supervisor()
    load_site()
    from celery import signals

    from arena.celery import app
    from arena.core.broker import repair_broker

    repair_broker()
    threads = THREADS_PER_QUEUE * len(queues)
    signals.task_received.connect(lambda **_: report_progress(), weak=False)
    threading.Thread(target=_report_while_full, args=(queues, threads), daemon=True).start()
    # It is about pickled messages, which this worker refuses, and names an option that it lacks.
    warnings.filterwarnings("ignore", "You're running the worker with superuser privileges")
    with long_lived_objects():
        consumer = app.Worker(
            hostname=f"{'-'.join(queues)}@{socket.gethostname()}",
            queues=list(queues),
            pool_cls="threads",
            concurrency=threads,
            quiet=True,
            without_gossip=True,
            without_heartbeat=True,
            without_mingle=True,
        )
    consumer.start()


def _report_while_full(queues: tuple[str, ...], threads: int) -> None:
    """A worker whose threads all hold long jobs takes no heartbeat job, and yet it works."""
    from celery.worker.state import active_requests
    from django.db import Error as DatabaseError
    from django.db import connection

    from arena.operations.heartbeats import BEAT_SECONDS, record_heartbeat

    while True:
        time.sleep(BEAT_SECONDS)
        if len(active_requests) < threads:
            continue
        report_progress()
        # Quick jobs that wait are a fault all the same, which the dashboard should show.
        if "slow" in queues:
            with suppress(DatabaseError):
                record_heartbeat("slow")
            connection.close()


@click.command()
def scheduler() -> None:
    """Queue the periodic jobs. One is enough, and a second does no harm."""
    exit_with_supervisor()
    load_site()
    from arena.celery import app
    from arena.core.broker import repair_broker

    repair_broker()
    # Celery would import every view to run Django's checks, and then ignore what they found.
    os.environ["CELERY_SKIP_CHECKS"] = "1"
    app.Beat(scheduler="arena.cli.serving.scheduler:Scheduler", quiet=True).run()


@click.command()
def migrate() -> None:
    """Create or upgrade the database. `serve` does this by itself."""
    open_site()
