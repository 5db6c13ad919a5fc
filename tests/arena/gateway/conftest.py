"""The real ASGI application under uvicorn, in this process, so that tests can see its rows."""

import http.client
import json
import socket
import threading

import openai
import pytest
import requests
import uvicorn

from arena.asgi import application
from arena.gateway.keys import create_key
from arena.gateway.serving import admission
from arena.gateway.state import accounting, table
from arena.gateway.state.freshness import knowledge
from tests.arena.submissions.factories import make_submission
from tests.support import wait_for

HELLO = [{"role": "user", "content": "Which way?"}]


class Gateway:
    def __init__(self, url, server):
        self.url, self.server = url, server

    def add(self, name, text="Fine.", **columns):
        self.server.script(name, text=text)
        columns = {"is_internal_developer": True} | columns
        submission = make_submission(name, url=self.server.base_url, **columns)
        self.forget()
        return submission

    def forget(self):
        knowledge.changed_at = table.time.monotonic()

    def client(self, name="Shop", **limits):
        key, secret = create_key({"name": name, **limits}, actor=None)
        client = openai.OpenAI(base_url=f"{self.url}/v1", api_key=secret, max_retries=0)
        client.key = key
        return client

    def call(self, client, route, body=None, method="POST"):
        headers = {"Authorization": f"Bearer {client.api_key}"}
        return requests.request(method, self.url + route, json=body, headers=headers, timeout=60)

    def send(self, client, **body):
        """A connection whose request is under way, for a client that leaves."""
        connection = http.client.HTTPConnection(self.url.removeprefix("http://"))
        headers = {"Authorization": f"Bearer {client.api_key}"}
        connection.request("POST", "/v1/chat/completions", json.dumps(body), headers)
        return connection

    def vote(self, client, completion_id, winner="a", **rest):
        route = f"/api/v1/completions/{completion_id}/vote/"
        return self.call(client, route, {"winner": winner, **rest})

    def asked(self, model):
        return [each.body for each in self.server.requests if each.body["model"] == model]


def ask(client, model="champion", messages=HELLO, **options):
    return client.chat.completions.create(model=model, messages=messages, **options)


def text_of(stream, index=0):
    choices = (choice for chunk in stream for choice in chunk.choices)
    return "".join(each.delta.content or "" for each in choices if each.index == index)


@pytest.fixture
def gateway(transactional_db, server, monkeypatch):
    monkeypatch.setattr(table, "_table", None)
    monkeypatch.setattr(table, "_reading", None)
    monkeypatch.setattr(knowledge, "away_since", None)
    # A busy test machine is no outage.
    monkeypatch.setattr("arena.gateway.state.freshness.PATIENCE_SECONDS", 60)
    accounting.ledger.__init__()
    admission._shares.cache_clear()
    web = uvicorn.Server(
        uvicorn.Config(application, lifespan="on", log_config=None, timeout_graceful_shutdown=1)
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=web.run, kwargs={"sockets": [listener]})
        thread.start()
        wait_for(lambda: web.started, "uvicorn")
        yield Gateway(f"http://127.0.0.1:{listener.getsockname()[1]}", server)
        web.should_exit = True
        thread.join()


@pytest.fixture
def pair(gateway):
    return gateway.add("kestrel", "Go north now."), gateway.add("marlin", "Go south now.")


@pytest.fixture
def shop(gateway):
    return gateway.client()
