"""HTTPS_PROXY, with a proxy and a TLS server of the test's own, both on this machine."""

import asyncio
import ssl
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from inference.chat.webhooks import send_webhook
from inference.errors import ModelFailed
from inference.http import connections
from tests.inference.scripted import PATIENCE, ask, served
from tests.support import new_secret


@pytest.fixture
def certificate(tmp_path, monkeypatch):
    """For the name localhost alone, and trusted by new connections."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=localhost"), timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False)
    pem, path = serialization.Encoding.PEM, tmp_path / "localhost.pem"
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem) + private)
    trusting = partial(aiohttp.TCPConnector, ssl=ssl.create_default_context(cafile=path))
    monkeypatch.setattr(aiohttp, "TCPConnector", trusting)
    return path


@pytest.fixture
async def port(certificate):
    """Of a TLS server that answers with the Host that it was asked for."""

    async def host(request):
        return web.Response(text=request.host)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    app = web.Application()
    app.router.add_post("/hook", host)
    server = TestServer(app)
    await server.start_server(ssl=context)
    yield server.port
    await server.close()


@pytest.fixture
async def tunnels(port, monkeypatch):
    """What the proxy was asked for. It only ever connects to the test's own server."""
    asked = []

    async def copy(reader, writer):
        with suppress(ConnectionError):
            while chunk := await reader.read(65536):
                writer.write(chunk)
        writer.close()

    async def tunnel(reader, writer):
        asked.append((await reader.readuntil(b"\r\n\r\n")).split()[1].decode())
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    proxy = await asyncio.start_server(tunnel, "127.0.0.1", 0)
    for name in ("https_proxy", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
    yield asked
    proxy.close()


async def call(port, host="localhost", **options):
    url = f"https://{host}:{port}/hook"
    return (await send_webhook(url, new_secret(), {}, timeout_seconds=PATIENCE, **options)).decode()


async def test_a_request_goes_through_the_proxy(port, tunnels):
    assert [await call(port, allow_private=True)] == tunnels == [f"localhost:{port}"]


async def test_no_proxy_exempts_a_host(port, tunnels, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "localhost")
    await call(port, allow_private=True)
    assert tunnels == []


async def test_the_arenas_own_engines_are_reached_directly(server, tunnels):
    await ask(served(server, dialect="transformers"))
    assert tunnels == []


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
async def test_the_proxy_is_no_way_to_a_private_address(port, tunnels, host):
    with pytest.raises(ModelFailed, match="private address"):
        await call(port, host)
    assert tunnels == []


async def test_the_proxy_is_given_the_address_that_was_checked(port, tunnels, monkeypatch):
    monkeypatch.setattr(connections, "is_public", lambda host: host == "127.0.0.1")
    assert await call(port) == f"localhost:{port}"
    assert tunnels == [f"127.0.0.1:{port}"]
