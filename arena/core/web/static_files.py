from typing import Any

from django.conf import settings
from django.contrib.staticfiles.finders import get_finders
from servestatic import ServeStaticASGI

from arena.core.web.asgi_guards import Application


def serve_static_files(application: Application) -> Application:
    """From where they are installed, so that no collectstatic step is needed."""
    server = ServeStaticASGI(application, autorefresh=settings.DEBUG, add_headers_function=_guard)
    for finder in reversed(list(get_finders())):
        for storage in getattr(finder, "storages", {}).values():
            server.add_files(storage.location, prefix=settings.STATIC_URL)
    return server


def _guard(headers: Any, _path: str, _url: str) -> None:
    headers["X-Content-Type-Options"] = "nosniff"
    # Swagger UI's folder holds a page of its own.
    headers["Content-Security-Policy"] = "default-src 'none'"
