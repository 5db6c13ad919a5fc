"""The ASGI application behind every page and route."""

from typing import Any

from django.conf import settings
from django.contrib.staticfiles.finders import get_finders
from django.core.handlers.asgi import ASGIHandler
from django.http import HttpRequest, HttpResponseBase
from servestatic import ServeStaticASGI

from arena.core.gateway import Application
from arena.core.threads import DatabaseThreads

# Many, because a request that waits for a model holds its thread.
_in_request_thread = DatabaseThreads("request", most=1024)


class OneThreadHandler(ASGIHandler):
    """Runs a request's middleware and view in one go, on a thread that outlives the request.

    Django's own handler changes thread around each middleware, and opens a database connection
    for each request. Those two cost more than a vote does.
    """

    def __init__(self) -> None:
        self.load_middleware(is_async=False)

    async def get_response_async(self, request: HttpRequest) -> HttpResponseBase:
        return await _in_request_thread(self.get_response, request)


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
