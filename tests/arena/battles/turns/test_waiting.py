"""Requests that wait for a model, through the site's whole ASGI application."""

import asyncio
import json
import threading

import pytest
from channels.testing import HttpCommunicator
from django.urls import reverse

from arena.accounts.tokens import create_token
from arena.asgi import application
from arena.battles.conversations import open_conversation
from arena.battles.models import Battle, Turn
from arena.battles.voters import Product
from arena.core.database import in_database_thread
from arena.core.web.threads import SHARED_THREADS
from tests.support import async_wait_for

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.usefixtures("models")]

WAITING = 30
PATIENCE = 60
CSRF = "x" * 32


@pytest.fixture
def post(client, operator, settings):
    settings.RINGSIDE_CHAT_RATE = "1000/second"
    client.force_login(operator)
    session = client.cookies[settings.SESSION_COOKIE_NAME]
    headers = {
        "host": "localhost",
        "authorization": f"Bearer {create_token(operator, name='test', actor=operator)}",
        "cookie": f"{session.key}={session.value}; {settings.CSRF_COOKIE_NAME}={CSRF}",
        "x-csrftoken": CSRF,
    }

    async def send(path, body):
        is_form = isinstance(body, str)
        data = (body if is_form else json.dumps(body)).encode()
        kind = "application/x-www-form-urlencoded" if is_form else "application/json"
        fields = headers | {"content-type": kind, "content-length": str(len(data))}
        encoded = [(name.encode(), value.encode()) for name, value in fields.items()]
        request = HttpCommunicator(application, "POST", path, headers=encoded)
        await request.send_input({"type": "http.request", "body": data})
        return request

    return send


async def new_battle(operator, voter):
    conversation = await in_database_thread(open_conversation, Product(operator, voter))
    return f"/api/v1/battles/{conversation.pk}/messages/"


@pytest.mark.parametrize("route", ["battle", "chat", "playground"])
async def test_a_request_that_waits_for_a_model_holds_no_thread(post, operator, server, route):
    answer = threading.Event()
    for name in ("kestrel", "marlin"):
        server.script(name, until=answer)
    before, requests = threading.active_count(), []
    for number in range(1, WAITING + 1):
        if route == "battle":
            requests.append(await post(await new_battle(operator, str(number)), {"text": "Hi"}))
        elif route == "chat":
            requests.append(await post("/api/v1/submissions/marlin_v1/chat/", {}))
        else:
            requests.append(
                await post(reverse("developers:chat", args=["marlin_v1"]), "message=Hi")
            )
        calls = number * (2 if route == "battle" else 1)
        await async_wait_for(lambda calls=calls: server.active == calls)
    added = threading.active_count() - before
    answer.set()
    statuses = [(await request.receive_output(PATIENCE))["status"] for request in requests]
    await asyncio.gather(*(request.wait(PATIENCE) for request in requests))
    assert statuses == [200] * WAITING
    assert added < SHARED_THREADS + WAITING / 3


async def test_a_client_that_leaves_a_message_leaves_no_turn_hanging(post, operator, server):
    answer = threading.Event()
    server.script("marlin", until=answer)
    request = await post(await new_battle(operator, "ann"), {"text": "Hi"})
    await async_wait_for(lambda: len(server.requests) == 2)
    await request.send_input({"type": "http.disconnect"})
    await async_wait_for(request.input_queue.empty)
    answer.set()
    await request.wait(PATIENCE)
    assert request.output_queue.empty()
    assert (await Turn.objects.aget()).state == Turn.State.COMPLETE
    assert (await Battle.objects.aget()).replying_until is None
