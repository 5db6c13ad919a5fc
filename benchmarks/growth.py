"""What one new vote costs after 2,000 models, beside the same after 200.

python -m benchmarks.growth [--models N]

Each arena is a real SQLite database with five running models and two categories. The workers' jobs
run in place until nothing is left to do: the plain board, the review and every other board.
"""

import argparse
import statistics
import sys
import tempfile
import time
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import psutil

from benchmarks.common.succession import succession
from tests.arena.leaderboard.seeding import inside
from tests.site import Site

FEW_MODELS = 200
RUNNING = 5
CATEGORIES = ("chat", "code")
NEW_VOTES = 20
# Each vote packs the last block again, so both arenas start with it equally full.
VOTES_IN_THE_LAST_BLOCK = 2048
MOST_GROWTH = 2.0
MOST_DISAGREEMENT_ELO = 1.0


def store_succession(models: int, *, votes_each: int, categories: Sequence[str]) -> list[Any]:
    """Returns the running submissions."""
    from django.db.models import Max

    from arena.battles.models import Vote, VoteChange, Voter
    from arena.leaderboard.vote_cache.blocks import BLOCK_SIZE
    from arena.submissions.external import external_models
    from arena.submissions.models import Status, Submission
    from tests.arena.submissions.factories import make_submission

    battles = succession(models, running=RUNNING, votes_each=votes_each)
    past = external_models(battles.models[:-RUNNING])
    Submission.objects.filter(pk__in=past.values()).update(status=Status.TORNDOWN)
    running = [make_submission(f"model-{name}") for name in battles.models[-RUNNING:]]
    keys = [*(past[name] for name in battles.models[:-RUNNING]), *(each.pk for each in running)]
    voters = Voter.objects.bulk_create(Voter(kind="imported", name=n) for n in battles.voters)
    first = (Vote.objects.aggregate(last=Max("pk"))["last"] or 0) + 1
    first += (VOTES_IN_THE_LAST_BLOCK - first - len(battles)) % BLOCK_SIZE
    columns = battles.a, battles.b, battles.score, battles.voter, battles.prompt, battles.style
    rows = zip(*(column.tolist() for column in columns), strict=True)
    fields = [field for field in Vote._meta.concrete_fields if not field.null]
    blank = {field.column: field.get_default() for field in fields}
    _insert(
        Vote._meta.db_table,
        [
            blank
            | {
                "id": first + number,
                "key": f"{number:032}",
                "submission_a_id": keys[a],
                "submission_b_id": keys[b],
                "outcome": {1: "a", 0: "b"}.get(score, "tie"),
                "voter_id": voters[voter].pk,
                "prompt": "" if prompt < 0 else str(prompt),
                "category": categories[number % len(categories)],
                **_style(style[0]),
            }
            for number, (a, b, score, voter, prompt, style) in enumerate(rows)
        ],
    )
    VoteChange.objects.create(vote=None)
    return running


def _style(edge: float) -> dict[str, int]:
    even = {f"{name}_{side}": 0 for name in ("headers", "lists", "bold") for side in "ab"}
    return even | {"tokens_a": round(200 * (1 + edge)), "tokens_b": round(200 * (1 - edge))}


def _insert(table: str, rows: list[dict[str, Any]]) -> None:
    from django.core.management.color import no_style
    from django.db import connection, transaction

    from arena.battles.models import Vote

    marks = ", ".join(["%s"] * len(rows[0]))
    statement = f"INSERT INTO {table} ({', '.join(rows[0])}) VALUES ({marks})"
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.executemany(statement, [list(row.values()) for row in rows])
        for reset in connection.ops.sequence_reset_sql(no_style(), [Vote]):
            cursor.execute(reset)


def measure(models: int) -> dict[str, float]:
    from arena.battles.models import Vote, VoteChange
    from arena.leaderboard.compute.recompute import (
        rebuild_ratings,
        recompute_ratings,
        request_rebuild,
    )
    from arena.leaderboard.models import Snapshot
    from arena.leaderboard.standings import latest_snapshot
    from tests.arena.leaderboard.factories import ratings, run_jobs

    running = store_succession(models, votes_each=200, categories=CATEGORIES)
    run_jobs()
    process, seconds, written = psutil.Process(), [], []
    last_base = Snapshot.objects.filter(is_base=True).latest("pk").pk
    for number in range(NEW_VOTES):
        vote = Vote.objects.create(
            key=uuid.uuid4().hex,
            submission_a=running[number % RUNNING],
            submission_b=running[(number + 1 + number // RUNNING % 4) % RUNNING],
            outcome="aab"[number % 3],
            category=CATEGORIES[number % len(CATEGORIES)],
            **_style(0.1),
        )
        VoteChange.objects.create(vote=vote)
        started, before = time.process_time(), process.io_counters().write_chars
        run_jobs()
        seconds.append(time.process_time() - started)
        written.append(process.io_counters().write_chars - before)
    full_fits = Snapshot.objects.filter(is_base=True, pk__gt=last_base).count()
    quick = ratings()
    request_rebuild(actor=None)
    rebuild_ratings()
    recompute_ratings()
    full = ratings()
    apart = {name: abs(row.elo_rating - full[name].elo_rating) for name, row in quick.items()}
    rows = [full[each.submission_id] for each in running]
    return {
        "Processor time for a vote, mean (ms)": 1000 * statistics.mean(seconds),
        "Written for a vote, mean (kB)": statistics.mean(written) / 1000,
        "Quick against full fit, running models (Elo)": max(apart[r.submission_id] for r in rows),
        "Quick against full fit, all models (Elo)": max(apart.values()),
        "Widest interval of a running model (Elo)": max(r.elo_upper - r.elo_lower for r in rows),
        "Ranks open among the running, mean": statistics.mean(
            row.running_rank_worst - row.running_rank_best + 1 for row in rows
        ),
        "Full fits set off by the new votes": full_fits,
        "One full fit (s)": Snapshot.objects.get(pk=latest_snapshot().base_id).seconds,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=2000)
    sizes, results = (FEW_MODELS, parser.parse_args().models), []
    with tempfile.TemporaryDirectory() as folder:
        for models in sizes:
            site = Site(Path(folder) / str(models))
            site.run("token", "operator", "--admin")
            results.append(inside(site, measure, models))
    few, many = results
    print(f"{'Models':<48}{sizes[0]:>10,}{sizes[1]:>10,}")
    for name in few:
        print(f"{name:<48}{few[name]:>10.2f}{many[name]:>10.2f}")
    time_growth, bytes_growth = (many[name] / few[name] for name in list(few)[:2])
    print(f"Time grows {time_growth:.2f} times, and bytes {bytes_growth:.2f} times.")
    apart = max(each["Quick against full fit, all models (Elo)"] for each in results)
    met = max(time_growth, bytes_growth) <= MOST_GROWTH and apart <= MOST_DISAGREEMENT_ELO
    print("Every target is met." if met else "A target is missed.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
