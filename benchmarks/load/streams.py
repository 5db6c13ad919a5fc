import asyncio
import os
import sys
import time
from contextlib import AsyncExitStack

import numpy as np

from benchmarks.load.clock_model import TOKENS_PER_SECOND
from benchmarks.load.rig import arena, uvicorn
from benchmarks.load.stolen_time import undisturbed
from benchmarks.load.voter import Socket, battle_socket, take_turn
from tests.services.stack import SIZES

MOST_DELAY_SECONDS = 0.1
STARTS_PER_SECOND = 12
MEASURED_SECONDS = 5
SETTLING_SECONDS = 1
LIGHT_LOAD = 20
TARGET = 2 / 3


async def delays_at(url: str, battles: int) -> tuple[float, float]:
    """The median and 99th percentile of a word's delay, while all those battles stream at once."""

    async def battle(number: int, socket: Socket) -> list[tuple[float, float]]:
        await asyncio.sleep(number / STARTS_PER_SECOND)
        seconds = (battles - number) / STARTS_PER_SECOND + SETTLING_SECONDS + MEASURED_SECONDS
        return await take_turn(socket, int(seconds * TOKENS_PER_SECOND))

    async with AsyncExitStack() as stack:
        sockets = [await stack.enter_async_context(battle_socket(url)) for _ in range(battles)]
        turns = await asyncio.gather(*map(battle, range(battles), sockets))
    sent, delays = np.concatenate(turns).T
    all_started, first_ended = max(turn[0][0] for turn in turns), min(turn[-1][0] for turn in turns)
    measured = delays[(sent > all_started + SETTLING_SECONDS) & (sent < first_ended)]
    # Fewer words than that: the machine was too busy for the models to keep their pace.
    if len(measured) < 0.8 * 2 * battles * TOKENS_PER_SECOND * MEASURED_SECONDS:
        return np.inf, np.inf
    return np.median(measured), np.percentile(measured, 99)


def trial(url: str, battles: int) -> tuple[float, float]:
    return undisturbed(
        lambda: asyncio.run(delays_at(url, battles)),
        stands=lambda delays: battles > LIGHT_LOAD and delays[1] < MOST_DELAY_SECONDS,
    )


def most_battles(name: str, url: str) -> int:
    """Raises the load by half until it is too much, and then halves the gap down to a tenth."""
    median, worst = trial(url, LIGHT_LOAD)
    good, bad = LIGHT_LOAD if worst < MOST_DELAY_SECONDS else 0, None
    while good and (bad is None or bad > 1.1 * good):
        battles = max(160, 3 * good // 2) if bad is None else (good + bad + 1) // 2
        delay = trial(url, battles)[1]
        print(f"    {battles} battles: p99 {1000 * delay:.0f} ms", file=sys.__stderr__, flush=True)
        if delay < MOST_DELAY_SECONDS:
            good = battles
        else:
            bad = battles
        time.sleep(1)
    light = f"at {LIGHT_LOAD}, a word waits {1000 * median:.1f} ms (p99 {1000 * worst:.1f})"
    print(f"  {name:<12} {good} battles; {light}", flush=True)
    return good


def streams() -> None:
    """Battles at once, each two streams of 30 tokens/s, with the p99 delay under 100 ms"""
    with (
        uvicorn("clock_model") as model_url,
        uvicorn("bare_relay", os.environ | {"MODEL_URL": f"{model_url}/v1"}) as url,
    ):
        bare = most_battles("bare relay", url)
    for size in SIZES:
        with arena(size) as (site, _):
            ratio = most_battles(size, site.url) / bare
        print(f"  {'':<12} {ratio:.2f} of the bare relay; the target is {TARGET:.2f}", flush=True)
