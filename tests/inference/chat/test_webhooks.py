import socket

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from inference.chat.recipes import Function
from inference.chat.webhooks import check_secret, send_webhook
from inference.errors import ModelFailed
from inference.http.connections import is_public
from tests.inference.scripted import PATIENCE, ask, pieces, served
from tests.support import new_secret

SECRET = new_secret()


def function(server, name="model"):
    return Function(server.function_url(name), SECRET, allow_private=True)


async def test_a_function_gets_a_signed_conversation_and_gives_the_reply(server):
    assert await pieces(function(server, "echo")) == ["Hello"]
    [request] = server.requests
    payload = Webhook(SECRET).verify(request.raw, request.headers)
    assert payload["chat_history"] == [{"sender": "User", "role": "user", "message": "Hello"}]
    with pytest.raises(WebhookVerificationError):
        Webhook(new_secret()).verify(request.raw, request.headers)


@pytest.mark.parametrize(
    "body",
    [b"Hello", b"[]", b"{}", b'{"model_output": 1}', b'{"model_output": "%b"}' % (b"x" * 2**19)],
    ids=["text", "list", "empty", "number", "huge"],
)
async def test_a_function_that_answers_badly_fails(server, body):
    server.script("model", raw=[body])
    with pytest.raises(ModelFailed):
        await ask(function(server))


@pytest.mark.parametrize("secret", ["", "hunter2", "whsec_c2hvcnQ=", "whsec_" + "é" * 44])
def test_a_weak_or_malformed_secret_is_refused(secret):
    with pytest.raises(ValueError, match="base64"):
        check_secret(secret)


async def test_a_private_address_is_refused_by_default(server):
    with pytest.raises(ModelFailed, match="private address"):
        await send_webhook(server.function_url("model"), SECRET, {}, timeout_seconds=PATIENCE)
    assert not server.requests


async def test_a_name_that_resolves_to_a_private_address_is_refused(server, monkeypatch):
    ours = (socket.AF_INET, socket.SOCK_STREAM, 6, "", ("127.0.0.1", server.port))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: [ours])
    url = f"http://hooks.test:{server.port}/function/model"
    with pytest.raises(ModelFailed, match="private address"):
        await send_webhook(url, SECRET, {}, timeout_seconds=PATIENCE)
    assert not server.requests


async def test_a_trusted_connection_is_not_lent_to_an_untrusted_endpoint(server):
    await ask(served(server))
    with pytest.raises(ModelFailed, match="private address"):
        await ask(served(server, allow_private=False))


@pytest.mark.parametrize(
    "host",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "192.168.0.1", "169.254.1.1", "100.64.0.1"),
        *("224.0.0.1", "::1", "::", "fe80::1", "fd00::1", "fec0::1", "::ffff:10.0.0.1"),
        *("64:ff9b::a00:1", "2002:a00:1::", "::10.0.0.1"),
    ],
)
def test_addresses_that_are_not_public(host):
    assert not is_public(host)


@pytest.mark.parametrize("host", ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::5db8:d822"])
def test_addresses_that_are_public(host):
    assert is_public(host)
