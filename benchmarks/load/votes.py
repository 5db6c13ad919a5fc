import asyncio
import random
import statistics
import time
from collections.abc import Iterator
from itertools import islice

import aiohttp

from benchmarks.load.rig import arena, uvicorn
from benchmarks.load.stolen_time import TRIES, undisturbed
from tests.arena.leaderboard.seeding import inside
from tests.services.stack import SIZES
from tests.support import wait_for

CLIENTS = 8
ROUNDS = 5
VOTES_A_ROUND = 1000
TARGETS = dict(zip(SIZES, (0.4, 0.3), strict=True))


def prepare_battles(count: int) -> list[str]:
    """Runs inside the site. Each battle has a voter of its own, and awaits its vote."""
    from arena.accounts.models import User
    from arena.battles.models import Battle, Conversation, Voter
    from arena.submissions.models import Submission

    scope, models = User.objects.get().pk, list(Submission.objects.all())
    voters = Voter.objects.bulk_create(
        Voter(kind=Voter.Kind.PRODUCT, scope=scope, name=str(number)) for number in range(count)
    )
    conversations = Conversation.objects.bulk_create(Conversation(voter=each) for each in voters)
    Battle.objects.bulk_create(
        Battle(
            conversation=conversation,
            submission_a=models[number % len(models)],
            submission_b=models[number % len(models) - 1],
            probability=1,
            complete_turns=1,
        )
        for number, conversation in enumerate(conversations)
    )
    return [str(conversation.pk) for conversation in conversations]


async def votes_a_second(url: str, token: str, battles: list[str]) -> float:
    """Any answer but a success ends the benchmark."""

    async def client(queue: Iterator[tuple[int, str]]) -> None:
        headers = {"Authorization": f"Bearer {token}"}
        async with aiohttp.ClientSession(url, headers=headers, raise_for_status=True) as session:
            for number, battle in queue:
                body = {"winner": ("a", "b", "tie")[number % 3]}
                async with session.post(f"/api/v1/battles/{battle}/vote/", json=body) as answer:
                    await answer.read()

    queue, started = enumerate(battles), time.perf_counter()
    await asyncio.gather(*(client(queue) for _ in range(CLIENTS)))
    return len(battles) / (time.perf_counter() - started)


def compare(size: str) -> None:
    with arena(size) as (site, _), uvicorn("bare_django", site.environment) as bare_url:
        battles = inside(site, prepare_battles, TRIES * ROUNDS * VOTES_A_ROUND)
        random.Random(0).shuffle(battles)
        unvoted = iter(battles)

        def both_rates() -> list[float]:
            wait_for(lambda: not site.api("GET", "status/")["votes_awaiting_rating"], "ratings")
            batch = list(islice(unvoted, VOTES_A_ROUND))
            urls = bare_url, site.url
            return [asyncio.run(votes_a_second(url, site.token, batch)) for url in urls]

        rounds = [undisturbed(both_rates) for _ in range(ROUNDS)]
        assert len(site.everything("votes/?page_size=1000")) + len(list(unvoted)) == len(battles)
    bare, ours = map(statistics.median, zip(*rounds, strict=True))
    ratios = sorted(ours / bare for bare, ours in rounds)
    spread = f"{statistics.median(ratios):.2f} of it ({ratios[0]:.2f} to {ratios[-1]:.2f})"
    verdict = f"{spread}; the target is {TARGETS[size]}"
    print(f"  {size:<12} bare view {bare:.0f}, Ringside {ours:.0f}: {verdict}", flush=True)


def votes() -> None:
    """Votes a second from 8 clients, beside a bare Django view with one transaction"""
    for size in SIZES:
        compare(size)
