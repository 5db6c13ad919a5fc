"""ASGI middleware that turns requests away before Django reads them."""

from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.http import JsonResponse
from django.http.request import split_domain_port, validate_host
from django.urls import Resolver404, resolve

PROBE_PATHS = ("/healthz", "/readyz", "/metrics")

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[..., Awaitable[None]]


def limit_body_size(application: Application) -> Application:
    """Django stores a whole body before any view runs, so the limit has to come first.

    A view that takes uploads raises its own limit with a `max_body_bytes` attribute, and may
    shape the refusal with `body_when_too_large`.
    """

    async def limited(scope: Message, receive: Receive, send: Send) -> None:
        declared_bytes = int(_header(scope, b"content-length") or 0)
        if _is_too_large(scope, declared_bytes):
            return await _refuse_body(scope, send)
        received_bytes = 0

        async def counting_receive() -> Message:
            nonlocal received_bytes
            message = await receive()
            received_bytes += len(message.get("body", b""))
            if received_bytes > declared_bytes and _is_too_large(scope, received_bytes):
                await _refuse_body(scope, send)
                return {"type": "http.disconnect"}
            return message

        return await application(scope, counting_receive, send)

    return limited


def accept_probes(application: Application) -> Application:
    """Probes and scrapers call a process by its own address, which no setting can list."""

    async def accepting(scope: Message, receive: Receive, send: Send) -> None:
        if scope["path"] in PROBE_PATHS:
            others = [header for header in scope["headers"] if header[0] != b"host"]
            scope = scope | {"headers": [(b"host", b"localhost"), *others]}
        return await application(scope, receive, send)

    return accepting


def require_same_origin(application: Application) -> Application:
    """A WebSocket carries the voter's cookies whichever site opens it."""

    async def guarded(scope: Message, receive: Receive, send: Send) -> None:
        origin, host = _header(scope, b"origin"), _header(scope, b"host")
        host_is_ours = validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS)
        is_public_url = bool(origin) and origin == settings.RINGSIDE_PUBLIC_URL
        if is_public_url or (host_is_ours and _host_of(origin) == host):
            return await application(scope, receive, send)
        await receive()
        return await send({"type": "websocket.close", "code": 1008})

    return guarded


def _host_of(origin: str) -> str:
    try:
        return urlsplit(origin).netloc
    except ValueError:
        return ""


def _header(scope: Message, name: bytes) -> str:
    return next((value for key, value in scope["headers"] if key == name), b"").decode("latin-1")


def _is_too_large(scope: Message, size_bytes: int) -> bool:
    return size_bytes > settings.DATA_UPLOAD_MAX_MEMORY_SIZE and size_bytes > _limit_bytes(scope)


def view_of(scope: Message) -> Any:
    try:
        return resolve(scope["path"]).func
    except Resolver404:
        return None


def _limit_bytes(scope: Message) -> int:
    view = view_of(scope)
    owner = getattr(view, "cls", None) or getattr(view, "view_class", view)
    return getattr(owner, "max_body_bytes", settings.DATA_UPLOAD_MAX_MEMORY_SIZE)


async def _refuse_body(scope: Message, send: Send) -> None:
    detail = f"The request is larger than the limit of {_limit_bytes(scope) / 2**20:g} MiB."
    headers = [(b"content-type", b"application/json"), (b"connection", b"close")]
    await send({"type": "http.response.start", "status": 413, "headers": headers})
    shape = getattr(view_of(scope), "body_when_too_large", lambda detail: {"detail": detail})
    await send({"type": "http.response.body", "body": JsonResponse(shape(detail)).content})
