import shutil
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click
from django.conf import settings

from arena.cli.errors import BadInput
from arena.cli.serving.listening import address_options, listen, local_url
from arena.cli.serving.roles import QUEUES, SHUTDOWN_SECONDS
from arena.cli.serving.supervisor import Role, kill_stalled_roles, stop_roles
from arena.cli.site import claim_home, database_faults, load_site, open_site

# A job that takes longer to finish is cut off, and resumes at the next start.
WORKER_GRACE_SECONDS = 4


@click.command()
@address_options
@click.option(
    "--web-processes", type=click.IntRange(1, 64), default=1, help="More than one needs Redis."
)
def serve(host: str, port: int, web_processes: int) -> None:
    """Run the whole arena: web, workers and scheduler."""
    with claim_arena(host, port) as listener:
        if web_processes > 1 and not settings.RINGSIDE_REDIS_URL:
            raise BadInput("Several web processes need RINGSIDE_REDIS_URL, to share rate limits.")
        click.echo(f"Ringside is at {public_url(listener)}")
        run_arena(listener, web_processes=web_processes)


@contextmanager
def claim_arena(host: str, port: int) -> Iterator[socket.socket]:
    """Takes the port and the data folder, and readies the database and the broker."""
    with listen(host, port) as listener:
        load_site()
        with claim_home():
            open_site()
            from arena.core.broker import repair_broker

            repair_broker()
            yield listener


def public_url(listener: socket.socket) -> str:
    return settings.RINGSIDE_PUBLIC_URL or local_url(listener)


def run_arena(
    listener: socket.socket, *, web_processes: int = 1, on_tick: Callable[[], None] = lambda: None
) -> None:
    """Runs until a signal asks it to stop, and then stops the model servers too."""
    from arena.submissions.deployments.supervisor import stop_local_deployments
    from arena.training.running.supervisor import stop_trainings

    stopping = threading.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(signal_number, lambda *_: stopping.set())

    fd = listener.fileno()
    environment = _shared_metrics() if web_processes > 1 else {}
    webs = [
        Role(["web", "--fd", str(fd)], SHUTDOWN_SECONDS + 2, [fd], environment)
        for _ in range(web_processes)
    ]
    workers = [Role(["worker", "--queue", queue], WORKER_GRACE_SECONDS) for queue in QUEUES]
    scheduler = Role(["scheduler"], WORKER_GRACE_SECONDS)
    roles = [*webs, *workers, scheduler]
    patience = settings.RINGSIDE_STALL_TIMEOUT
    try:
        while not stopping.is_set():
            for role in roles:
                role.keep_running()
            kill_stalled_roles(webs=webs, workers=workers, scheduler=scheduler, seconds=patience)
            on_tick()
            stopping.wait(0.5)
    finally:
        stop_roles(roles)
        stop_trainings()
        with database_faults():
            stop_local_deployments()


def _shared_metrics() -> dict[str, str]:
    """With this, prometheus_client counts in files, which whichever process is scraped adds up."""
    folder = settings.RINGSIDE_HOME / "metrics"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    return {"PROMETHEUS_MULTIPROC_DIR": str(folder)}
