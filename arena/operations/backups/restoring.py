"""Filling an empty database from a backup: all of it, or none."""

import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Model
from django.utils import timezone

from arena.core.database import migrate, schema_lock
from arena.core.errors import Conflict, Refusal
from arena.operations.backups import archive, trained_models
from arena.operations.backups.archive import Manifest, Table
from arena.settings import environment

ROWS_AT_ONCE = 200
MAX_MANIFEST_BYTES = 2**20
# An arena that has only been started has no row in any of these.
_SIGNS_OF_USE = ("accounts_user", "battles_voter", "core_auditentry", "submissions_submission")


def restore_backup(path: Path) -> Manifest:
    """Builds the tables as they were, fills them, and migrates them to this release."""
    with _reading(path) as zipped:
        manifest = _manifest(zipped)
        models = archive.models_after(manifest.migrations)
        if models.keys() != manifest.tables.keys():
            raise BadZipFile("its manifest does not list every table")
        key = zipped.read(archive.SECRET_KEY).decode()
        _check_key(key, path)
        with schema_lock():
            _drop_unused_arena()
            MigrationExecutor(connection).migrate(_last_of_each_app(manifest))
            with transaction.atomic():
                with trained_models.unpacked(zipped, manifest.trained):
                    _fill(zipped, manifest, models)
                    trained_models.point_at_this_home(manifest.trained, models)
                _keep_key(key)
    migrate()
    return manifest


@contextmanager
def _reading(path: Path) -> Iterator[ZipFile]:
    try:
        with ZipFile(path) as zipped:
            yield zipped
    except OSError as error:
        raise Refusal(f"Cannot restore {path}: {error.strerror}.") from None
    except (BadZipFile, EOFError, KeyError, ValidationError, ValueError, zlib.error) as error:
        cause = str(error).strip('"').splitlines()[0]
        raise Refusal(f"{path} is not a whole backup ({cause}). Nothing was restored.") from None


def _manifest(zipped: ZipFile) -> Manifest:
    with zipped.open(archive.MANIFEST) as member:
        content = json.loads(member.read(MAX_MANIFEST_BYTES))
    if isinstance(content, dict) and content.get("format", archive.FORMAT) != archive.FORMAT:
        raise Conflict("This backup is from a newer Ringside. Upgrade Ringside first.")
    return Manifest.model_validate(content)


def _check_key(key: str, path: Path) -> None:
    if environment.text("SECRET_KEY") not in ("", key):
        raise Conflict(
            "RINGSIDE_SECRET_KEY is not the key that this backup's secrets are encrypted under. "
            f"Unset it, or set it to the backup's: unzip -p {path} {archive.SECRET_KEY}"
        )


def _keep_key(key: str) -> None:
    if key != settings.SECRET_KEY:
        path = settings.RINGSIDE_HOME / "secret-key"
        # Another database may still need the old one.
        path.rename(path.with_name(f"secret-key.until-{timezone.now():%Y%m%d-%H%M%S}"))
        path.touch(0o600)
        path.write_text(key)


def _drop_unused_arena() -> None:
    recorder = MigrationRecorder(connection)
    existing = set(connection.introspection.table_names())
    with connection.cursor() as cursor:
        for table in existing.intersection(_SIGNS_OF_USE):
            cursor.execute(f"SELECT 1 FROM {table} LIMIT 1")
            if cursor.fetchone():
                raise Conflict(
                    "This database already holds an arena. Restore into an empty one: "
                    "set RINGSIDE_HOME to a new folder, or RINGSIDE_DATABASE_URL to a new database."
                )
    ours = [*archive.models_after(recorder.applied_migrations()), recorder.Migration._meta.db_table]
    with connection.schema_editor() as editor:
        for table in existing.intersection(ours):
            editor.execute(editor.sql_delete_table % {"table": editor.quote_name(table)})


def _last_of_each_app(manifest: Manifest) -> list[archive.Migration]:
    return list(dict(sorted(manifest.migrations)).items())


def _fill(zipped: ZipFile, manifest: Manifest, models: Mapping[str, type[Model]]) -> None:
    """Foreign keys are checked at the commit, so the order of the tables does not matter."""
    with connection.cursor() as cursor:
        for name in models:  # Migrations add rows of their own.
            cursor.execute(f"DELETE FROM {connection.ops.quote_name(name)}")
        for name, model in models.items():
            _fill_table(zipped, model, manifest.tables[name])
        for statement in connection.ops.sequence_reset_sql(no_style(), list(models.values())):
            cursor.execute(statement)
        if connection.vendor == "postgresql":
            # With no statistics, it plans to read every battle for each message.
            cursor.execute(f"ANALYZE {', '.join(map(connection.ops.quote_name, models))}")


def _fill_table(zipped: ZipFile, model: type[Model], table: Table) -> None:
    """In SQL, because saving through the ORM would stamp `auto_now` columns afresh."""
    name, quote = model._meta.db_table, connection.ops.quote_name
    fields = [archive.fields_of(model)[column] for column in table.columns]
    columns = ", ".join(quote(str(field.column)) for field in fields)
    insert = f"INSERT INTO {quote(name)} ({columns}) VALUES ({', '.join(['%s'] * len(fields))})"
    count = 0
    with zipped.open(archive.member_name(name)) as lines, connection.cursor() as cursor:
        database = cursor.db
        while rows := [json.loads(line) for line in islice(lines, ROWS_AT_ONCE)]:
            values = [
                [
                    None
                    if value is None
                    else each.get_db_prep_save(each.to_python(value), database)
                    for each, value in zip(fields, row, strict=True)
                ]
                for row in rows
            ]
            cursor.executemany(insert, values)
            count += len(rows)
    if count != table.rows:
        raise BadZipFile(f"{name} has {count} of its {table.rows} rows")
