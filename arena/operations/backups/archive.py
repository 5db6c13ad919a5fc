"""The format of a backup.

`manifest.json` names the migrations that had been applied, and each table's columns and row count.
`tables/NAME.jsonl` holds one JSON list a row. `secret-key` decrypts the stored secrets.
`trained/` holds a folder for each model that the arena trained.
"""

import base64
from collections.abc import Iterable
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any
from uuid import UUID
from zipfile import BadZipFile, ZipFile

from django.db.migrations.loader import MigrationLoader
from django.db.models import Field, Model
from pydantic import BaseModel, StringConstraints

from arena.core.encryption import Secret
from arena.core.errors import Conflict

FORMAT = 1
MANIFEST = "manifest.json"
SECRET_KEY = "secret-key"

Migration = tuple[str, str]


class Table(BaseModel):
    columns: list[str]
    rows: int


class TrainedModel(BaseModel):
    name: Annotated[str, StringConstraints(pattern=r"^[a-z]+-[0-9]+$")]
    paths: list[str]  # What the rows call its folder.
    files: dict[str, int] = {}  # Each with the time of its last change, in nanoseconds.


class Manifest(BaseModel):
    format: int
    created_at: datetime
    migrations: list[Migration]
    tables: dict[str, Table]
    trained: list[TrainedModel] = []

    @property
    def rows(self) -> int:
        return sum(table.rows for table in self.tables.values())


def is_backup(path: Path) -> bool:
    try:
        with ZipFile(path) as zipped:
            return {MANIFEST, SECRET_KEY} <= set(zipped.namelist())
    except (BadZipFile, NotImplementedError, OSError, ValueError):
        return False


def member_name(table: str) -> str:
    return f"tables/{table}.jsonl"


def models_after(migrations: Iterable[Migration]) -> dict[str, type[Model]]:
    """The models as those migrations left them, by table. Today's may have other columns."""
    loader, nodes = MigrationLoader(None), sorted(migrations)
    if unknown := [node for node in nodes if node not in loader.graph.nodes]:
        raise Conflict(
            f"This data is from a newer Ringside (it has the migration {'.'.join(unknown[0])}). "
            "Upgrade Ringside first."
        )
    models = loader.project_state(nodes).apps.get_models(include_auto_created=True)
    return {model._meta.db_table: model for model in models if not model._meta.proxy}


def fields_of(model: type[Model]) -> dict[str, Field]:
    return {field.attname: field for field in model._meta.local_concrete_fields}


def as_json(value: Any) -> str:
    """Each comes back through its field's `to_python`."""
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    if isinstance(value, Secret):
        return value.ciphertext
    if isinstance(value, UUID):
        return str(value)
    raise TypeError(f"A backup cannot hold a {type(value).__name__}.")
