"""Backing up an arena while it runs."""

import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile

from django.conf import settings
from django.db import connection, transaction
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Model
from django.utils import timezone

from arena.core.encryption import Secret, SecretField, UnreadableSecret
from arena.core.errors import Conflict
from arena.operations.backups import archive, trained_models
from arena.operations.backups.archive import Manifest, Table

# Some rows hold a megabyte.
ROWS_AT_ONCE = 200


def write_backup(stream: IO[bytes]) -> Manifest:
    """It migrates nothing, so a new release can back up an old database before upgrading it."""
    with ExitStack() as stack:
        with _one_moment():
            if not (migrations := sorted(MigrationRecorder(connection).applied_migrations())):
                raise Conflict(
                    "There is no arena here; check RINGSIDE_HOME and RINGSIDE_DATABASE_URL."
                )
            models = archive.models_after(migrations)
            _check_key(models.values())
            zipped = stack.enter_context(ZipFile(stream, "w", ZIP_DEFLATED, compresslevel=1))
            manifest = Manifest(
                format=archive.FORMAT,
                created_at=timezone.now(),
                migrations=migrations,
                tables={name: _write_table(zipped, name, model) for name, model in models.items()},
                trained=trained_models.kept_models(models),
            )
        # Weights take long to copy and never change, so the database need not hold its moment.
        for trained in manifest.trained:
            trained_models.write_files(zipped, trained)
        zipped.writestr(archive.SECRET_KEY, settings.SECRET_KEY)
        zipped.writestr(archive.MANIFEST, manifest.model_dump_json(indent=1))
    return manifest


@contextmanager
def _one_moment() -> Iterator[None]:
    """Every query sees the same state of the database, and no writer waits."""
    if connection.vendor == "postgresql":
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield
        return
    # `atomic` would take SQLite's write lock.
    with connection.cursor() as cursor:
        cursor.execute("BEGIN DEFERRED")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def _check_key(models: Iterable[type[Model]]) -> None:
    """One secret that opens is enough: the others may be from before the key was changed."""
    secrets = [secret for model in models for secret in _secrets_of(model)]
    if secrets and not any(map(_opens, secrets)):
        raise Conflict(
            "This secret key opens none of the arena's secrets, so a backup would lose them. "
            "Use the RINGSIDE_SECRET_KEY or RINGSIDE_HOME that the arena runs with."
        )


def _secrets_of(model: type[Model]) -> Iterator[Secret]:
    for column, field in archive.fields_of(model).items():
        if isinstance(field, SecretField):
            yield from filter(None, model._base_manager.values_list(column, flat=True))


def _opens(secret: Secret) -> bool:
    try:
        secret.reveal()
    except UnreadableSecret:
        return False
    return True


def _write_table(zipped: ZipFile, name: str, model: type[Model]) -> Table:
    columns = list(archive.fields_of(model))
    rows = model._base_manager.order_by("pk").values_list(*columns)
    encode = json.JSONEncoder(default=archive.as_json, separators=(",", ":")).encode
    count = 0
    with zipped.open(archive.member_name(name), "w", force_zip64=True) as member:
        for row in rows.iterator(ROWS_AT_ONCE):
            member.write(f"{encode(row)}\n".encode())
            count += 1
    return Table(columns=columns, rows=count)
