"""Opening the arena's database, for the commands that run on its own machine."""

import os

import click
import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from arena.cli.errors import BadInput


def load_site() -> None:
    """Sets Django up. A command imports the apps' modules only after this."""
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "arena.settings")
    try:
        django.setup()
    except ImproperlyConfigured as error:
        raise BadInput(str(error)) from None


def open_site() -> None:
    """Sets Django up, and creates or upgrades the database."""
    load_site()
    try:
        with FileLock(settings.RINGSIDE_HOME / "migrate.lock"):
            if has_pending_migrations():
                call_command("migrate", verbosity=0, skip_checks=True)
    except DatabaseError as error:
        cause = " ".join(str(error).split())
        raise click.ClickException(f"Cannot open the database: {cause}") from None


def has_pending_migrations() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))
