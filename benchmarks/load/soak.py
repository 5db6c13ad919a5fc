import asyncio
import random
import time
from contextlib import ExitStack

import aiohttp

from benchmarks.load.rig import arena
from benchmarks.load.voter import battle_socket, take_turn, vote
from tests.services.stack import SIZES
from tests.site import Site

MINUTES = 10
VOTERS = 6
WORDS = 60
ROLES = (("web",), ("worker", "quick"), ("worker", "slow"), ("scheduler",))


async def keep_battling(url: str, until: float) -> int:
    votes = 0
    while time.monotonic() < until:
        async with battle_socket(url) as socket:
            await take_turn(socket, WORDS)
            await vote(socket, random.choice(["a", "b", "tie"]))
        async with aiohttp.request("GET", f"{url}/leaderboard/", raise_for_status=True) as page:
            await page.read()
        votes += 1
    return votes


async def soak_site(size: str, site: Site) -> None:
    processes = {" ".join(role): site.roles(*role)[0] for role in ROLES}
    until = time.monotonic() + 60 * MINUTES
    voters = asyncio.gather(*(keep_battling(site.url, until) for _ in range(VOTERS)))
    samples = []
    for _ in range(MINUTES):
        await asyncio.sleep(60)
        samples.append({name: each.memory_info().rss for name, each in processes.items()})
    print(f"  {size}, {sum(await voters):,} battles")
    for name in processes:
        print(f"    {name:<13}", *(f"{sample[name] / 1e6:4.0f}" for sample in samples), flush=True)


def soak() -> None:
    """Resident MB of each process, at each of ten minutes of battles, votes and page views"""

    async def soak_all(sites: dict[str, Site]) -> None:
        await asyncio.gather(*(soak_site(size, site) for size, site in sites.items()))

    with ExitStack() as stack:
        asyncio.run(soak_all({size: stack.enter_context(arena(size))[0] for size in SIZES}))
