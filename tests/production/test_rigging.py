"""One guest with a fresh cookie for each battle, against a site with default settings.

Each network is a /24 of the loopback addresses.
"""

import asyncio
import itertools
import re
from collections import Counter

import aiohttp
import pytest

from tests.scripted_server import ScriptedServer
from tests.site import Site
from tests.support import wait_for

pytestmark = pytest.mark.long

# A voter knows each model by the number in its reply.
MODELS = ["kestrel", "marlin", "otter", "heron", "lynx"]
BEST, WEAK = 0, len(MODELS)
ATTACKERS_NETWORK = 250
AT_ONCE = 4


@pytest.fixture
def site(tmp_path):
    with ScriptedServer() as models, Site(tmp_path) as site:
        site.models = models
        site.wait_until_deployed(*(submit(site, *each) for each in enumerate(MODELS)))
        yield site


def submit(site, number, name):
    site.models.script(name, text=f"Answer{number}.")
    return site.submit_endpoint(name, site.models.base_url)


class Taste:
    """The best wins two battles in three, the weak one loses all, and the rest take turns."""

    def __init__(self):
        self.seen = Counter()

    def __call__(self, a, b):
        better, worse = sorted((a, b))
        self.seen[better, worse] += 1
        is_upset = worse != WEAK and self.seen[better, worse] % (3 if better == BEST else 2) == 0
        return worse if is_upset else better


def spite(a, b):
    return max(a, b) if BEST in (a, b) else a


def play(site, battles, networks, choose):
    numbers = iter(range(battles))

    async def keep_voting():
        for number in numbers:
            address = f"127.0.{networks[number % len(networks)]}.{number % 251 + 1}"
            await battle(site.url, address, choose)

    async def crowd():
        await asyncio.gather(*(keep_voting() for _ in range(AT_ONCE)))

    asyncio.run(crowd())


async def battle(url, address, choose, questions=itertools.count()):  # noqa: B008
    connector = aiohttp.TCPConnector(local_addr=(address, 0))
    cookies = aiohttp.CookieJar(unsafe=True)
    async with aiohttp.ClientSession(connector=connector, cookie_jar=cookies) as browser:
        async with browser.get(url, raise_for_status=True) as page:
            await page.read()
        async with browser.ws_connect(f"{url}/ws/battle/", origin=url) as socket:
            await socket.send_json({"action": "send", "text": f"Question {next(questions)}?"})
            while 'data-phase="voting"' not in (frame := await socket.receive_str(timeout=120)):
                assert "notice danger" not in frame, frame
            a, b = map(int, dict.fromkeys(re.findall(r"Answer(\d)", frame)))
            await socket.send_json({"action": "vote", "winner": "a" if choose(a, b) == a else "b"})
            assert 'id="reveal"' in await socket.receive_str(timeout=120)


def check_that_the_attack_failed(site, *, honest, attacks):
    def board():
        rows = site.everything("leaderboard/")
        return rows if sum(row["num_battles"] for row in rows) == 2 * honest else None

    best = wait_for(board, "the board to hold the honest votes alone")[0]
    assert (best["submission_id"], best["status"]) == ("kestrel_v1", "deployed")
    (flagged,) = site.everything("voters/?flagged=true")
    assert (flagged["kind"], flagged["num_excluded"]) == ("network", attacks)


def test_clearing_cookies_retires_nothing_but_guests_on_many_networks_do(site):
    taste = Taste()
    play(site, 250, range(1, 51), taste)
    play(site, 340, [ATTACKERS_NETWORK], spite)
    check_that_the_attack_failed(site, honest=250, attacks=340)
    weak = submit(site, WEAK, "sloth")
    site.wait_until_deployed(weak)
    site.api("PATCH", "policy/", {"auto_retire": False})  # Or it would leave in mid-battle.
    play(site, 100, range(1, 51), taste)
    site.api("PATCH", "policy/", {"auto_retire": True})
    wait_for(lambda: site.status(weak) == "inactive", "the weak model to retire")
    assert site.status("kestrel_v1") == "deployed"


def test_clearing_cookies_gets_no_regular_excluded(site):
    play(site, 250, [1, 2, 3], Taste())
    play(site, 340, [ATTACKERS_NETWORK], spite)
    check_that_the_attack_failed(site, honest=250, attacks=340)
