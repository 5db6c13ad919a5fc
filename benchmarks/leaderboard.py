"""The leaderboard with a million stored votes, beside the same page with a thousand.

python -m benchmarks.leaderboard [--votes N] [--models N]

Both are real sites on SQLite. The stored votes are simulated; new ones go through the REST API.
"""

import argparse
import re
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import requests

from tests.arena.leaderboard.seeding import inside
from tests.scripted_server import ScriptedServer
from tests.site import Site
from tests.support import wait_for

FEW_VOTES = 1000
VOTES_PER_VOTER = 20
CATEGORIES = ("chat", "code", "roleplay")
PAGE_LOADS = 40
NEW_VOTES = 8
MOST_SLOWDOWN = 1.5
MOST_SECONDS = 5.0
# An open page asks this often, so it can be this much later than the server.
POLL_SECONDS = 1.0


def store_votes(num_votes: int, num_models: int) -> None:
    from django.db import connection, transaction

    from arena.battles.models import VoteChange, Voter
    from arena.submissions.external import external_models

    rng = np.random.default_rng(1)
    keys = np.array(sorted(external_models(f"model {n}" for n in range(num_models)).values()))
    names = range(num_votes // VOTES_PER_VOTER)
    voters = Voter.objects.bulk_create(Voter(kind="imported", name=str(n)) for n in names)
    a = rng.integers(num_models, size=num_votes)
    b = (a + rng.integers(1, num_models, size=num_votes)) % num_models
    strengths = rng.normal(0, 0.5, num_models)
    a_won = rng.logistic(size=num_votes) < strengths[a] - strengths[b]
    columns = {
        "key": np.char.zfill(np.arange(num_votes).astype(str), 32),
        "submission_a_id": keys[a],
        "submission_b_id": keys[b],
        "outcome": np.where(rng.random(num_votes) < 0.15, "tie", np.where(a_won, "a", "b")),
        "voter_id": np.sort(rng.choice([voter.pk for voter in voters], num_votes)),
        "category": rng.choice(CATEGORIES, num_votes),
        **{
            f"{feature}_{side}": rng.poisson(mean, num_votes)
            for feature, mean in {"tokens": 200, "headers": 1, "lists": 3, "bold": 2}.items()
            for side in "ab"
        },
    }
    insert = (
        f"INSERT INTO battles_vote (excluded_reason, original_reason, voided, {', '.join(columns)})"
        f" VALUES ('', '', false{', %s' * len(columns)})"
    )
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("PRAGMA cache_size = -500000")
        cursor.executemany(insert, zip(*(c.tolist() for c in columns.values()), strict=True))
        VoteChange.objects.create(vote=None)


def count_page_queries() -> int:
    from django.db import connection
    from django.test import Client
    from django.test.utils import CaptureQueriesContext

    with CaptureQueriesContext(connection) as queries:
        assert Client().get("/leaderboard/", SERVER_NAME="localhost").status_code == 200
    return len(queries)


def votes_shown(site: Site, query: str = "search=model+1") -> int:
    page = requests.get(f"{site.url}/leaderboard/?{query}", timeout=120).text
    found = re.search(r"([\d,]+) counted vote", page)
    return int(found[1].replace(",", "")) if found else 0


def fill(site: Site, num_votes: int, num_models: int) -> None:
    site.run("token", "operator", "--admin")
    inside(site, store_votes, num_votes, num_models)


def wait_until_rated(site: Site) -> None:
    for category in ("", *CATEGORIES):
        query = f"style_control=on&category={category}"
        wait_for(lambda query=query: votes_shown(site, query), "the ratings", 1800)


def page_seconds(sites: list[Site]) -> list[float]:
    """The median for each site. They take turns, so that both meet the same noise."""
    rounds = [
        [requests.get(f"{site.url}/leaderboard/", timeout=120).elapsed for site in sites]
        for _ in range(PAGE_LOADS)
    ]
    return [statistics.median(times).total_seconds() for times in zip(*rounds, strict=True)]


def seconds_to_show_a_vote(site: Site) -> float:
    before = votes_shown(site)
    battle = site.api("POST", "battles/", {"voter": f"voter {before}"})["id"]
    site.api("POST", f"battles/{battle}/messages/", {"text": f"Question {before}"})
    assert site.api("POST", f"battles/{battle}/vote/", {"winner": "a"})["counted"]
    started = time.monotonic()
    wait_for(lambda: votes_shown(site) > before, "the vote", 600)
    return time.monotonic() - started


def measure_pages(small: Site, large: Site) -> bool:
    queries = [inside(site, count_page_queries) for site in (small, large)]
    few, many = page_seconds([small, large])
    print(f"Queries for the page: {queries[0]} with few votes, {queries[1]} with many")
    print(f"Median time: {few * 1000:.0f} ms and {many * 1000:.0f} ms, {many / few:.2f} times")
    return queries[0] == queries[1] and many / few <= MOST_SLOWDOWN


def measure_votes(site: Site) -> bool:
    with ScriptedServer() as server:
        site.wait_until_deployed(*(site.submit_endpoint(name, server.base_url) for name in "ab"))
        delays = [seconds_to_show_a_vote(site) for _ in range(NEW_VOTES)]
        print(f"A new vote: median {statistics.median(delays):.1f} s, worst {max(delays):.1f} s")
        site.stop()
        site.start()
        delays.append(seconds_to_show_a_vote(site))
    print(f"The first vote after a restart: {delays[-1]:.1f} s")
    print(f"An open page shows it up to {POLL_SECONDS:.0f} s later")
    return max(delays) + POLL_SECONDS <= MOST_SECONDS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--votes", type=int, default=1_000_000)
    parser.add_argument("--models", type=int, default=60)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        small, large = sites = [Site(Path(folder) / name) for name in ("small", "large")]
        for site, num_votes in zip(sites, (FEW_VOTES, options.votes), strict=True):
            fill(site, num_votes, options.models)
            stack.callback(site.stop)
            site.start()
        for site in sites:
            wait_until_rated(site)
        print(f"{FEW_VOTES:,} and {options.votes:,} votes among {options.models:,} models")
        pages_hold = measure_pages(small, large)
        small.stop()
        met = measure_votes(large) and pages_hold
    print("Every target is met." if met else "A target is missed.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
