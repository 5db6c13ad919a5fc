"""The address that the site listens on."""

import errno
import os
import socket
from collections.abc import Callable
from typing import Any

import click

from arena.cli.errors import BadInput
from arena.cli.site import is_set

_EVERY_INTERFACE = ("0.0.0.0", "::")


def address_options(command: Callable[..., Any]) -> Callable[..., Any]:
    host = click.option("--host", default="127.0.0.1", show_default=True, help="Where to listen.")
    port = click.option("--port", default=8000, show_default=True, type=click.IntRange(0, 65535))
    return host(port(command))


def listen(host: str, port: int) -> socket.socket:
    """Call it before the settings load, since it also tells them which host names to accept."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address[:2], family=family, backlog=2048)
    except (socket.gaierror, UnicodeError):
        raise BadInput(f"{host!r} is not an address of this machine.") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise click.ClickException(
                f"Port {port} is in use; choose another with --port."
            ) from None
        cause = os.strerror(error.errno or 0)
        raise click.ClickException(f"Cannot listen on {host}:{port}: {cause}.") from None
    if not is_set("RINGSIDE_PUBLIC_URL") and not is_set("RINGSIDE_ALLOWED_HOSTS"):
        # On every interface, nobody can tell by which names the machine is reached.
        names = "*" if host in _EVERY_INTERFACE else _as_in_url(host)
        os.environ["RINGSIDE_ALLOWED_HOSTS"] = names
    return listener


def local_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{'localhost' if host in _EVERY_INTERFACE else _as_in_url(host)}:{port}"


def _as_in_url(host: str) -> str:
    return f"[{host}]" if ":" in host else host
