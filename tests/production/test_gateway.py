"""A product's traffic through a change of champion, and through faults, on two web processes."""

import itertools
import random
import signal
import threading
from contextlib import contextmanager

import openai
import pytest

from tests.scripted_server import ScriptedServer
from tests.services.stack import site_of_size
from tests.site import Site
from tests.support import wait_for

pytestmark = pytest.mark.services


def client_of(site, **limits):
    key = site.api("POST", "keys/", {"name": "Shop", **limits})["key"]
    # A new connection each time, so that every web process gets its turn.
    options = {"max_retries": 0, "default_headers": {"Connection": "close"}}
    return openai.OpenAI(base_url=f"{site.url}/v1", api_key=key, **options)


def ask(client, number=0, model="champion", **options):
    messages = [{"role": "user", "content": f"Question {number}?"}]
    return client.chat.completions.create(model=model, messages=messages, **options)


def submit(site, models, name, quality, **fields):
    models.script(name, text=str(quality))
    site.wait_until_deployed(site.submit_endpoint(name, models.base_url, **fields))


@contextmanager
def traffic(site, client):
    """Users who mostly prefer the higher number. Yields the models that answered, and failures."""
    answered, failures, is_over = [], [], threading.Event()

    def use():
        chance = random.Random(0)
        for number in itertools.takewhile(lambda _: not is_over.wait(0.01), itertools.count()):
            try:
                answer = ask(client, number, user=f"u{number % 40}", metadata={"may_duel": "true"})
                answered.append(answer.model)
                if answer.model == "duel":
                    a, b = (int(choice.message.content) for choice in answer.choices)
                    winner = "a" if chance.random() < 1 / (1 + 10 ** ((b - a) / 400)) else "b"
                    route = f"completions/{answer.id}/vote/"
                    site.api("POST", route, {"winner": winner}, token=client.api_key)
            except Exception as error:
                failures.append(error)

    thread = threading.Thread(target=use)
    thread.start()
    try:
        yield answered, failures
    finally:
        is_over.set()
        thread.join()


def test_a_better_model_becomes_champion_with_no_request_failing(tmp_path):
    with ScriptedServer(record=False) as models, Site(tmp_path) as site:
        site.api("PATCH", "policy/", {"duel_share": 0.7, "keep_best": 2})
        submit(site, models, "kestrel", 400)
        submit(site, models, "marlin", 0)
        with traffic(site, client_of(site)) as (answered, failures):
            wait_for(lambda: "kestrel_v1" in answered, "traffic")
            submit(site, models, "osprey", 800)
            wait_for(lambda: "osprey_v1" in answered, "the new champion to answer", 300)
            wait_for(lambda: site.status("marlin_v1") == "inactive", "the weakest to retire", 300)
        assert failures == []
        log = site.everything("champion/log/")
        assert [each["submission_id"] for each in log] == ["osprey_v1", "kestrel_v1"]
        assert log[0]["evidence"]["gap"] > 2 * log[0]["evidence"]["error"]


def test_limits_span_processes_and_answers_outlast_workers_redis_and_the_database(tmp_path):
    with ScriptedServer(record=False) as models, site_of_size("production", tmp_path) as site:
        for name in ("kestrel", "marlin"):
            submit(site, models, name, 0, price={"input": 0, "output": 1e6})
        for limit in ({"rate": "12/hour"}, {"budget_usd": 12}):
            limited = client_of(site, **limit)
            assert all(ask(limited) for _ in range(12))
            for _ in range(4):
                with pytest.raises(openai.RateLimitError):
                    ask(limited)

        client = client_of(site, rate="1000/second", budget_usd=1e6)
        site.api("PATCH", "policy/", {"duel_share": 0.0})
        with traffic(site, client) as (answered, failures):

            def goes_on():
                wanted = len(answered) + 60
                wait_for(lambda: len(answered) >= wanted or failures, "more answers")

            goes_on()
            for worker in site.roles("worker"):
                worker.send_signal(signal.SIGKILL)
            goes_on()
            with site.stack.outage("redis"):
                goes_on()
                vote = f"completions/{ask(client, model='duel', user='ann').id}/vote/"
                site.api("POST", vote, {"winner": "a"}, token=client.api_key)
            with site.stack.outage("postgresql"):
                goes_on()
        assert failures == []

        def spent():
            keys = site.request("GET", "keys/")
            return keys.ok and keys.json()["results"][-1]["spent_usd"]

        wait_for(lambda: spent() == len(answered) + 2, "every reply to be charged once")
        assert len(site.everything("votes/")) == 1
