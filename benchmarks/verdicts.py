"""Retirement, matchmaking and the defences against rigging, each beside its baseline. Seeded.

    python -m benchmarks.verdicts [coverage retirement matchmaking rigging replay draw]

`replay` reads llmfao-crowd-comparisons.csv from the folder that RINGSIDE_TEST_DATA names.
"""

import csv
import os
import random
import timeit
from dataclasses import replace
from pathlib import Path
from statistics import mean, median

import numpy as np

from benchmarks.common.sections import run_sections
from ratings import Battles, rate
from ratings.integrity import find_riggers
from ratings.matchmaking import DEFAULT_MAX_SHARE, Matchmaker, pair_weights
from ratings.retirement import Policy
from ratings.simulation import Scenario, replay, simulate, trials
from ratings.simulation.coverage import coverage


def show(label: str, *cells: object) -> None:
    print(f"  {label:<44}" + "".join(f"{cell!s:>14}" for cell in cells), flush=True)


def interval_coverage() -> None:
    """Coverage of the 95% intervals, 20 models (target 93-98%)"""
    for label, settings in {
        "30 battles a model": {"battles_each": 30},
        "30 battles, 30% ties": {"battles_each": 30, "tie_rate": 0.3},
        "1,000 battles, 15% ties": {"battles_each": 1000, "tie_rate": 0.15},
        "30 battles, 5 heavy voters": {"battles_each": 30, "heavy_voters": 5},
        "1,000 battles, 5 heavy voters": {"battles_each": 1000, "heavy_voters": 5},
        "500 battles, 3 heavy voters": {"battles_each": 500, "heavy_voters": 3},
        "500 battles, 5 voters and nobody else": {
            "battles_each": 500,
            "heavy_voters": 5,
            "heavy_share": 1,
        },
    }.items():
        show(label, f"{coverage(models=20, runs=300, **settings):.1%}")


def retirement() -> None:
    """Median battles to retire a model under the bar; share retired when exactly at it"""

    def play(gap: float, every: int, runs: int) -> list[trials.RetirementTrial]:
        return [
            trials.retirement_trial(below_bar=gap, check_every=every, seed=n) for n in range(runs)
        ]

    under = [play(gap, 50, 300) for gap in (25, 50, 100)]
    level = [play(0, every, 500) for every in (50, 1)]
    show("", "25 Elo", "50 Elo", "100 Elo", "0, each 50", "0, each vote")
    for rule in ("fixed_budget", "ordinary_interval", "ringside"):
        medians = [median(getattr(run, rule) or trials.BUDGET for run in runs) for runs in under]
        wrong = [mean(getattr(run, rule) is not None for run in runs) for runs in level]
        show(rule, *(f"{each:,.0f}" for each in medians), *(f"{each:.1%}" for each in wrong))
    show("target", "1,600", "400", "150", "5%", "5%")


def matchmaking() -> None:
    """Mean votes in the whole arena until (targets: 7× fewer with no cap; no worse)"""
    show("", "uniform", "default cap", "no cap")
    for label, trial in {
        "a newcomer is known to ±20": trials.votes_to_know_a_newcomer,
        "a new pool is known to ±25": trials.votes_to_know_a_pool,
    }.items():
        votes = [
            mean(trial(max_share=cap, seed=n) for n in range(20))
            for cap in (0, DEFAULT_MAX_SHARE, 1)
        ]
        show(label, *(f"{each:,.0f} {votes[0] / each:.2f}×" for each in votes))


def rigging() -> None:
    """Elo that riggers gain with 5% of 20,000 votes (target 5 and 20 with the limit)"""
    arena = Scenario(models=20, arrivals=0, votes=20_000, check_every=1_000)
    show("", "1 account", "20 accounts", "200 accounts")
    honest_flagged = []
    for label, defence in {
        "no defence, free skipping": replace(arena, detect_rigging=False, limit_skips=False),
        "detector, free skipping": replace(arena, limit_skips=False),
        "detector, no skipping": replace(arena, free_skips=0, votes_per_skip=arena.votes),
        "detector and the limit on skipping": arena,
    }.items():
        weights = []
        for accounts in (1, 20, 200):
            scenario = replace(defence, riggers=accounts)
            runs = [simulate(scenario, Policy(auto_retire=False), seed=n) for n in range(12)]
            weights.append(f"{mean(run.rigged_elo for run in runs):.1f}")
            honest_flagged += [run.others_flagged for run in runs if defence.detect_rigging]
        show(label, *weights)
    show("honest voters flagged (target 1%)", f"{mean(honest_flagged) / arena.voters:.2%}")


def real_votes() -> None:
    """The default policy on LLMFAO's human votes, checked every 25"""
    if "RINGSIDE_TEST_DATA" not in os.environ:
        show("skipped: RINGSIDE_TEST_DATA is not set")
        return
    battles = read_llmfao(Path(os.environ["RINGSIDE_TEST_DATA"]) / "llmfao-crowd-comparisons.csv")
    policy, table = Policy(), rate(battles)
    best = {table.models[place] for place in np.argsort(-table.ratings)[: policy.keep_best]}
    orders = {"file order": np.arange(len(battles))}
    orders |= {f"shuffle {n}": np.random.default_rng(n).permutation(len(battles)) for n in range(5)}
    show("", "retired", "of the best 3", "votes used", "votes saved")
    for label, order in orders.items():
        result = replay(battles.select(order), policy)
        lost = best & {verdict.model for verdict in result.retired}
        show(label, len(result.retired), len(lost), result.votes_used, result.votes_saved)
    show("voters flagged", f"{len(find_riggers(battles))} of {len(battles.voters)}")


def read_llmfao(path: Path) -> Battles:
    winners = {"left": "a", "right": "b", "tie": "tie"}
    with path.open(newline="", encoding="utf-8") as file:
        return Battles.from_records(
            {
                "model_a": row["left"],
                "model_b": row["right"],
                "winner": winners[row["winner"]],
                "voter": row["worker"],
            }
            for row in csv.DictReader(file)
        )


def draw() -> None:
    """Choosing a pair among 500 models"""
    rng, models = np.random.default_rng(0), tuple(f"model-{n}" for n in range(500))
    a = rng.integers(500, size=200_000)
    b = (a + rng.integers(1, 500, size=len(a))) % 500
    table = rate(Battles(models, a, b, rng.integers(3, size=len(a)) / 2))
    weights, source = pair_weights(table, models), random.SystemRandom()
    matchmaker = Matchmaker(weights, models)
    for label, job, repeats in (
        ("weights, once for each table", lambda: pair_weights(table, models), 3),
        ("matchmaker, once for each set of models", lambda: Matchmaker(weights, models), 10),
        ("draw, for each battle", lambda: matchmaker.draw(source), 10_000),
    ):
        show(label, f"{1000 * min(timeit.repeat(job, number=repeats)) / repeats:.4f} ms")


if __name__ == "__main__":
    run_sections(
        __doc__,
        coverage=interval_coverage,
        retirement=retirement,
        matchmaking=matchmaking,
        rigging=rigging,
        replay=real_votes,
        draw=draw,
    )
