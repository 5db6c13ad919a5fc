"""What load balancers and orchestrators ask."""

import shutil
from pathlib import Path

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from arena.core.database import has_pending_migrations

# Less than this may not hold the next transaction.
MIN_FREE_BYTES = 4 * 2**20

_is_migrated = False


@never_cache
@require_safe
def health(request: HttpRequest) -> JsonResponse:
    """It touches nothing, so an outage of the database does not get every process restarted."""
    return JsonResponse({"status": "ok"})


@never_cache
@require_safe
def readiness(request: HttpRequest) -> JsonResponse:
    """Redis and the workers are left out: without them, battles and votes go on."""
    if cause := _why_not_ready():
        return JsonResponse({"status": "unavailable", "detail": cause}, status=503)
    return JsonResponse({"status": "ok"})


def _why_not_ready() -> str | None:
    global _is_migrated
    if _is_disk_full():
        return "The disk is full."
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
        # Reading the migrations is slow, and they do not come undone.
        _is_migrated = _is_migrated or not has_pending_migrations()
    except DatabaseError:
        return "The database cannot be reached."
    return None if _is_migrated else "The database needs `ringside migrate`."


def _is_disk_full() -> bool:
    folders = [settings.RINGSIDE_HOME]
    if connection.vendor == "sqlite":
        folders.append(Path(connection.settings_dict["NAME"]).parent)
    return any(shutil.disk_usage(folder).free < MIN_FREE_BYTES for folder in folders)
