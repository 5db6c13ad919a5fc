import sqlite3
from typing import Any

import environ
from django.core.exceptions import ImproperlyConfigured

from arena.settings import environment

# From here on, an INSERT can return the keys of its rows.
MIN_SQLITE = (3, 35)


def _database() -> dict[str, Any]:
    url = environment.text("DATABASE_URL")
    if not url:
        return _sqlite(str(environment.home() / "ringside.sqlite3"))
    if not url.startswith(("sqlite:///", "postgres://", "postgresql://")):
        raise environment.refuse("DATABASE_URL", "a postgresql:// or sqlite:/// URL")
    try:
        database = dict(environ.Env.db_url_config(url))
    except ValueError:
        raise environment.refuse(
            "DATABASE_URL", "a URL with its password percent-encoded"
        ) from None
    return _sqlite(database["NAME"]) if url.startswith("sqlite") else _postgresql(database)


def _sqlite(path: str) -> dict[str, Any]:
    if sqlite3.sqlite_version_info < MIN_SQLITE:
        raise ImproperlyConfigured(
            f"Ringside needs SQLite {MIN_SQLITE[0]}.{MIN_SQLITE[1]} or newer, and this Python has "
            f"{sqlite3.sqlite_version}. Use a newer Python, or PostgreSQL."
        )
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": path,
        # Opening a connection costs more than most requests do.
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            # A deferred transaction that later writes fails at once instead of waiting its turn.
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
            # FULL: an acknowledged vote survives a power cut. Deleted text is overwritten.
            "init_command": (
                "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON"
            ),
        },
    }


def _postgresql(database: dict[str, Any]) -> dict[str, Any]:
    environment.require_package("DATABASE_URL", "psycopg_pool")
    pool = {"min_size": 1, "max_size": environment.count("DATABASE_POOL_SIZE", 20), "timeout": 10}
    options = {"connect_timeout": 5, "pool": pool}
    options |= database.get("OPTIONS", {})
    return {**database, "OPTIONS": options, "CONN_HEALTH_CHECKS": True}


DATABASES = {"default": _database()}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
