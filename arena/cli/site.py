"""Opening the arena's database, for the commands that run on its own machine."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

import click
import django
from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import Error as DatabaseError
from filelock import FileLock, Timeout

from arena.cli.errors import BadInput
from arena.core.database import migrate
from arena.core.errors import cause_of
from inference.start_up import long_lived_objects


def is_set(variable: str) -> bool:
    """As the settings see it. Importing their own reader would load them too soon."""
    return bool(os.environ.get(variable, "").strip())


def load_site() -> None:
    """Sets Django up. A command imports the apps' modules only after this."""
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "arena.settings")
    logging.captureWarnings(True)
    if apps.ready:
        return
    try:
        with long_lived_objects():
            django.setup()
    except ImproperlyConfigured as error:
        raise BadInput(str(error)) from None


def open_site() -> None:
    """Sets Django up, and creates or upgrades the database."""
    load_site()
    with database_faults():
        migrate()


@contextmanager
def database_faults() -> Iterator[None]:
    try:
        yield
    except DatabaseError as error:
        cause = cause_of(error)
        raise click.ClickException(f"The database failed: {cause}") from None


@contextmanager
def claim_home() -> Iterator[None]:
    """Only one `serve` or `restore` at a time may use a data folder."""
    try:
        held = FileLock(settings.RINGSIDE_HOME / "serve.lock").acquire(timeout=0)
    except Timeout:
        raise click.ClickException(
            f"An arena already runs in {settings.RINGSIDE_HOME}; "
            "stop it, or set RINGSIDE_HOME to another folder."
        ) from None
    with held:
        yield
