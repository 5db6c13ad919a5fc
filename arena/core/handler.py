"""The ASGI application behind every page and route."""

import asyncio
from contextlib import closing
from typing import IO, Any, cast

from django.conf import settings
from django.contrib.staticfiles.finders import get_finders
from django.core.exceptions import RequestAborted
from django.core.handlers.asgi import ASGIHandler
from django.http import HttpResponseBase
from servestatic import ServeStaticASGI

from arena.core.threads import DatabaseThreads
from arena.core.web.asgi_guards import Application

# Many, because a request that waits for a model holds its thread.
_in_request_thread = DatabaseThreads("request", most=1024)


class OneThreadHandler(ASGIHandler):
    """Runs a request's middleware and view in one go, on a thread that outlives the request.

    Django's own handler starts a thread and opens a database connection for each request, and
    changes thread around each middleware and signal. Together those cost more than a vote does.
    """

    def __init__(self) -> None:
        self.load_middleware(is_async=False)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        try:
            body = await self.read_body(receive)
        except RequestAborted:
            return
        with body, closing(await _in_request_thread(self._respond, scope, body)) as response:
            if response.streaming:
                await self._stream(response, receive, send)
            else:
                await self.send_response(response, send)

    def _respond(self, scope: Any, body: IO[bytes]) -> HttpResponseBase:
        request, refusal = self.create_request(scope, body)
        return self.get_response(request) if request else cast(HttpResponseBase, refusal)

    async def _stream(self, response: HttpResponseBase, receive: Any, send: Any) -> None:
        """Once the body has been read, all that can arrive is the client's disconnection."""
        sending = asyncio.create_task(self.send_response(response, send))
        leaving = asyncio.create_task(receive())
        try:
            await asyncio.wait([sending, leaving], return_when=asyncio.FIRST_COMPLETED)
            if sending.done():
                sending.result()
        finally:
            sending.cancel()
            leaving.cancel()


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
