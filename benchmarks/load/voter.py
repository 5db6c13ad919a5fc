"""What a browser does in a battle."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp

from benchmarks.load.clock_model import STAMP

Socket = aiohttp.ClientWebSocketResponse


@asynccontextmanager
async def battle_socket(url: str) -> AsyncIterator[Socket]:
    """Opens the page as a new voter, and then its socket."""
    async with aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as browser:
        async with browser.get(url, raise_for_status=True) as page:
            await page.read()
        async with browser.ws_connect(f"{url}/ws/battle/", origin=url) as socket:
            yield socket


async def take_turn(socket: Socket, words: int) -> list[tuple[float, float]]:
    """For each word of both replies, when it was sent and how much later it came."""
    await socket.send_json({"action": "send", "text": f"Say {words} words"})
    arrivals = []
    while 'data-phase="voting"' not in (frame := await socket.receive_str(timeout=120)):
        if 'data-phase="void"' in frame or "notice danger" in frame:
            raise RuntimeError(f"The turn failed: {frame}")
        arrivals.append((time.monotonic(), frame))
    delays = [(float(at), now) for now, frame in arrivals for at in STAMP.findall(frame)]
    return [(sent, now - sent) for sent, now in delays]


async def vote(socket: Socket, winner: str) -> None:
    await socket.send_json({"action": "vote", "winner": winner})
    if "Your vote counts" not in (frame := await socket.receive_str(timeout=120)):
        raise RuntimeError(f"The vote failed: {frame}")
