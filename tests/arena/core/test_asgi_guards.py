import pytest
from channels.testing import ApplicationCommunicator, WebsocketCommunicator

from arena.core.web.asgi_guards import limit_body_size, require_same_origin

MEBIBYTE = b"x" * 2**20


async def reading_application(scope, receive, send):
    while (message := await receive()).get("more_body"):
        pass
    if message["type"] == "http.request":
        await send({"type": "http.response.start", "status": 200})


async def accepting_application(scope, receive, send):
    await receive()
    await send({"type": "websocket.accept"})


async def status_of(chunks, headers=()):
    scope = {"type": "http", "path": "/api/v1/policy/", "headers": list(headers)}
    exchange = ApplicationCommunicator(limit_body_size(reading_application), scope)
    for chunk in chunks:
        await exchange.send_input({"type": "http.request", "body": chunk, "more_body": bool(chunk)})
    return (await exchange.receive_output(30))["status"]


async def test_a_body_at_the_limit_passes():
    assert await status_of([MEBIBYTE, b""]) == 200


async def test_a_body_declared_too_large_is_refused_unread():
    assert await status_of([], [(b"content-length", b"1048577")]) == 413


async def test_a_chunked_body_is_refused_once_it_passes_the_limit():
    assert await status_of([MEBIBYTE, b"x"]) == 413


@pytest.mark.parametrize(
    ("origin", "host", "accepted"),
    [
        ("http://localhost:8000", "localhost:8000", True),
        ("https://arena.example", "10.0.0.7:8000", True),
        ("http://localhost:9000", "localhost:8000", False),
        ("https://elsewhere.example", "localhost:8000", False),
        ("http://rebound.example", "rebound.example", False),
        ("null", "localhost:8000", False),
        ("http://[", "localhost:8000", False),
        ("", "localhost:8000", False),
    ],
)
async def test_a_socket_opens_only_from_this_site(settings, origin, host, accepted):
    settings.RINGSIDE_PUBLIC_URL = "https://arena.example"
    headers = [(b"origin", origin.encode()), (b"host", host.encode())]
    socket = WebsocketCommunicator(require_same_origin(accepting_application), "/", headers)
    assert (await socket.connect(30))[0] is accepted
