"""One process for each role. `serve` runs them together; on many machines each runs alone."""

import gc
import socket
import warnings

import click

from arena.cli.serving.listening import address_options, listen
from arena.cli.serving.supervisor import exit_with_supervisor
from arena.cli.site import load_site, open_site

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
    config = uvicorn.Config(
        "arena.asgi:application",
        lifespan="off",
        log_config=None,
        access_log=False,
        # arena.asgi reads these, from trusted proxies only.
        proxy_headers=False,
        server_header=False,
        ws_max_size=MAX_WEBSOCKET_FRAME_BYTES,
        # Frames are a few words long, so compressing costs more than it saves.
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    config.load()
    get_resolver().url_patterns  # noqa: B018 (imports every view)
    # A full collection over Django's own objects would stall every stream for tens of ms.
    gc.freeze()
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
    from arena.celery import app

    # It is about pickled messages, which this worker refuses, and names an option that it lacks.
    warnings.filterwarnings("ignore", "You're running the worker with superuser privileges")
    consumer = app.Worker(
        hostname=f"{'-'.join(queues)}@{socket.gethostname()}",
        queues=list(queues),
        pool_cls="threads",
        concurrency=THREADS_PER_QUEUE * len(queues),
        quiet=True,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    )
    consumer.start()


@click.command()
def scheduler() -> None:
    """Queue the periodic jobs. One is enough, and a second does no harm."""
    exit_with_supervisor()
    load_site()
    from arena.celery import app

    # The plain scheduler keeps no file that a kill could corrupt.
    app.Beat(scheduler="celery.beat:Scheduler", quiet=True).run()


@click.command()
def migrate() -> None:
    """Create or upgrade the database. `serve` does this by itself."""
    open_site()
