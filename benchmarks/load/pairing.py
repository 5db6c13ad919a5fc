import asyncio
import statistics
import time

from benchmarks.load.rig import arena
from benchmarks.load.voter import battle_socket, take_turn
from tests.arena.leaderboard.seeding import inside

MODELS = 500
REPEATS = 50
TARGET = 0.1


def add_models(model_url: str, count: int) -> None:
    from tests.arena.submissions.factories import make_submission

    for number in range(count):
        make_submission(f"extra-{number}", url=model_url)


def time_choosing() -> tuple[float, int]:
    """Runs inside the site. From nothing to a pair: the seconds and the queries that it takes."""
    import random

    from django.db import connection
    from django.test.utils import CaptureQueriesContext

    from arena.battles.matchmaking import current_pool
    from inference.chat.request import ChatRequest

    seconds = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        current_pool(ChatRequest(), {}).matchmaker.draw(random.SystemRandom())
        seconds.append(time.perf_counter() - started)
    with CaptureQueriesContext(connection) as queries:
        current_pool(ChatRequest(), {})
    return statistics.median(seconds), len(queries)


async def time_starting(url: str) -> float:
    """From a new voter's message to the first word, with models that answer at once."""
    seconds = []
    for _ in range(REPEATS):
        async with battle_socket(url) as socket:
            started = time.monotonic()
            sent, delay = (await take_turn(socket, 4))[0]
            seconds.append(sent + delay - started)
    return statistics.median(seconds)


def pairing() -> None:
    """Choosing a pair among 500 deployed models, beside starting a battle"""
    with arena("embedded") as (site, model_url):
        _, queries_for_few = inside(site, time_choosing)
        inside(site, add_models, model_url, MODELS - 4)
        starting = asyncio.run(time_starting(site.url))
        choosing, queries = inside(site, time_choosing)
    print(f"  queries: {queries_for_few} with 4 models, {queries} with {MODELS}")
    times = f"choosing {1000 * choosing:.2f} ms, starting {1000 * starting:.1f} ms"
    print(f"  {times}: {choosing / starting:.3f} of it; the target is {TARGET}", flush=True)
