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
        assert self._site.token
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
            self._battle(next(self._numbers))

    def _battle(self, number):
        if not (battle := self._post("battles/", {"voter": f"voter-{number}"})):
            return
        route = f"battles/{battle['id']}"
        if not self._post(f"{route}/messages/", {"text": f"Question {number}?"}):
            return
        winner = random.Random(number).choice(["a", "b", "tie"])
        # Like a careful client, it repeats a vote whose answer was lost.
        while not (ballot := self._post(f"{route}/vote/", {"winner": winner})):
            if self._leaving.is_set():
                return
            time.sleep(0.5)
        self.acknowledged[battle["id"]] = (ballot["id"], ballot["a"], ballot["b"], winner)

    def _post(self, route, body):
        with suppress(requests.RequestException):
            response = self._site.request("POST", route, body)
            if response.status_code == 500:
                self.crashes.append(route)
            return response.json() if response.ok else None
