"""Voters who keep battling through any fault, and remember what the arena acknowledged."""

import itertools
import random
import threading
import time
from contextlib import suppress

import requests

from tests.support import wait_for


class Crowd:
    def __init__(self, site, voters=3):
        self.acknowledged = {}
        self.crashes = []
        self._site = site
        self._numbers = itertools.count()
        self._leaving = threading.Event()
        self._threads = [threading.Thread(target=self._keep_voting) for _ in range(voters)]

    def __enter__(self):
        self._key = self._site.api("POST", "keys/", {"name": "Crowd", "rate": "100/second"})["key"]
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._leaving.set()
        for thread in self._threads:
            thread.join()

    def wait_for_votes(self, count=5):
        wanted = len(self.acknowledged) + count
        wait_for(lambda: len(self.acknowledged) >= wanted, f"{count} more votes")

    def _keep_voting(self):
        while not self._leaving.wait(0.2):
            number = next(self._numbers)
            self._duel(number) if number % 2 else self._battle(number)

    def _battle(self, number):
        if not (battle := self._post("/api/v1/battles/", {"voter": f"voter-{number}"})):
            return
        route = f"/api/v1/battles/{battle['id']}"
        if self._post(f"{route}/messages/", {"text": f"Question {number}?"}):
            self._vote(number, route)

    def _duel(self, number):
        messages = [{"role": "user", "content": f"Question {number}?"}]
        body = {"messages": messages, "user": f"voter-{number}"}
        self._post("/v1/chat/completions", body | {"model": "champion"}, self._key)
        if duel := self._post("/v1/chat/completions", body | {"model": "duel"}, self._key):
            self._vote(number, f"/api/v1/completions/{duel['id']}", self._key)

    def _vote(self, number, route, key=None):
        winner = random.Random(number).choice(["a", "b", "tie"])
        # Like a careful client, it repeats a vote whose answer was lost.
        while not (ballot := self._post(f"{route}/vote/", {"winner": winner}, key)):
            if self._leaving.is_set():
                return
            time.sleep(0.5)
        self.acknowledged[route] = (ballot["id"], ballot["a"], ballot["b"], winner)

    def _post(self, route, body, key=None):
        headers = {"Authorization": f"Bearer {key or self._site.token}"}
        with suppress(requests.RequestException):
            response = requests.post(
                self._site.url + route, json=body, headers=headers, timeout=300
            )
            if response.status_code == 500:
                self.crashes.append(route)
            return response.json() if response.ok else None
