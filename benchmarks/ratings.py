"""Ringside beside arena-rank and evalica, from one data frame to ratings with intervals.

arena-rank pins its own NumPy, so run this in an environment of its own, on Linux:

    python -m venv /tmp/peers && /tmp/peers/bin/pip install arena-rank evalica pyarrow threadpoolctl
    /tmp/peers/bin/python -m benchmarks.ratings [SECTION...]

Each measurement has a fresh process. Imports and building the frame are not timed.
"""

import ctypes
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.common.sections import run_sections
from ratings import STYLE_FEATURES, Battles, rate
from ratings.integrity import find_riggers
from ratings.simulation.crowd import honest_scores

Rater = Callable[[pd.DataFrame], dict[str, float]]
STYLE_A, STYLE_B = ([f"{name}_{side}" for name in STYLE_FEATURES] for side in "ab")


@dataclass(frozen=True)
class Work:
    battles: int = 1_700_000
    models: int = 130
    voters: int = 0
    prompts: int = 0
    style: bool = False
    calls: int = 3


@dataclass(frozen=True)
class Measurement:
    first_seconds: float
    best_seconds: float
    first_cpu_seconds: float
    added_bytes: int
    ratings: dict[str, float]


def make_frame(work: Work) -> pd.DataFrame:
    rng, size = np.random.default_rng(0), work.battles
    truth = rng.normal(1000, 100, work.models)
    a = rng.integers(work.models, size=size)
    b = (a + rng.integers(1, work.models, size=size)) % work.models
    gaps, columns = truth[a] - truth[b], {}
    if work.style:
        means = rng.uniform(0.3, 1.7, (work.models, 4)) * [300, 1, 4, 3]
        style_a, style_b = rng.poisson(means[a]), rng.poisson(means[b])
        gaps += (style_a - style_b) / (style_a + style_b + 1) @ [120, 10, 15, 10]
        columns |= dict(zip(STYLE_A + STYLE_B, [*style_a.T, *style_b.T], strict=True))
    names = pd.array([f"chat-model-{n}" for n in range(work.models)])
    outcomes = (2 * honest_scores(gaps, 0.15, rng.random(size))).astype(int)
    if work.voters:
        voters = pd.array([f"voter-{n:06}" for n in range(work.voters)])
        columns["voter"] = voters.take(rng.integers(work.voters, size=size))
    if work.prompts:
        prompts = pd.array([f"prompt-{n:06}" for n in range(work.prompts)])
        columns["prompt"] = prompts.take(rng.integers(work.prompts, size=size))
    winner = pd.array(["model_b", "tie", "model_a"]).take(outcomes)
    return pd.DataFrame(
        {"model_a": names.take(a), "model_b": names.take(b), "winner": winner} | columns
    )


def to_battles(frame: pd.DataFrame) -> Battles:
    style = {"style_a": frame[STYLE_A], "style_b": frame[STYLE_B]} if STYLE_A[0] in frame else {}
    clusters = {name: frame.get(name) for name in ("voter", "prompt")}
    return Battles.from_columns(frame.model_a, frame.model_b, frame.winner, **clusters, **style)


def ringside() -> Rater:
    def run(frame: pd.DataFrame) -> dict[str, float]:
        table = rate(to_battles(frame), style_control=STYLE_A[0] in frame)
        return {row.model: row.elo_rating for row in table.rows}

    return run


def detector() -> Rater:
    return lambda frame: {str(flag.voter): flag.e_value for flag in find_riggers(to_battles(frame))}


def arena_rank() -> Rater:
    from arena_rank.models.bradley_terry import BradleyTerry
    from arena_rank.models.contextual_bradley_terry import ContextualBradleyTerry
    from arena_rank.utils.data_utils import ContextualPairDataset, PairDataset

    def run(frame: pd.DataFrame) -> dict[str, float]:
        if STYLE_A[0] in frame:
            a, b, names = frame[STYLE_A].to_numpy(), frame[STYLE_B].to_numpy(), list(STYLE_FEATURES)
            frame = frame.assign(**dict(zip(names, ((a - b) / (a + b + 1)).T, strict=True)))
            data = ContextualPairDataset.from_pandas(frame, names, reweighted=False)
            model = ContextualBradleyTerry(data.n_competitors, len(names))
        else:
            data = PairDataset.from_pandas(frame)
            model = BradleyTerry(data.n_competitors)
        result = model.compute_ratings_and_cis(data)
        np.asarray(result["rating_lower"])  # JAX computes in the background until asked.
        return dict(zip(result["competitors"], np.asarray(result["ratings"]).tolist(), strict=True))

    return run


def evalica() -> Rater:
    from evalica import Winner, bradley_terry

    def run(frame: pd.DataFrame) -> dict[str, float]:
        winners = frame.winner.map({"model_a": Winner.X, "model_b": Winner.Y, "tie": Winner.Draw})
        return (
            400 * np.log10(bradley_terry(frame.model_a, frame.model_b, winners).scores)
        ).to_dict()

    return run


def memory(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def measure_here(load: Callable[[], Rater], work: Work) -> Measurement:
    run, frame = load(), make_frame(work)
    # Or a small run would fit in what building the frame has freed, and seem to need nothing.
    pa.default_memory_pool().release_unused()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets this process's peak memory.
    before, seconds, cpu_seconds, added = memory("VmRSS"), [], [], 0
    for _ in range(work.calls):
        start, cpu_start = time.perf_counter(), time.process_time()
        ratings = run(frame)
        seconds.append(time.perf_counter() - start)
        cpu_seconds.append(time.process_time() - cpu_start)
        added = added or memory("VmHWM") - before
    return Measurement(seconds[0], min(seconds), cpu_seconds[0], added, ratings)


@cache
def measure(load: Callable[[], Rater], work: Work) -> Measurement:
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(measure_here, load, work).result()


def describe(name: str, result: Measurement) -> str:
    return (
        f"  {name:<11} first call {result.first_seconds:7.3f} s"
        f" ({result.first_cpu_seconds:.2f} s CPU), best {result.best_seconds:7.3f} s,"
        f" {result.added_bytes / 1e6:5.0f} MB"
    )


def compare(work: Work, *peers: Callable[[], Rater]) -> None:
    ours = measure(ringside, work)
    print(describe("ringside", ours), flush=True)
    for peer in peers:
        theirs = measure(peer, replace(work, voters=0, prompts=0))
        differences = np.array([ours.ratings[name] - theirs.ratings[name] for name in ours.ratings])
        print(
            f"{describe(peer.__name__, theirs)}: {theirs.first_seconds / ours.first_seconds:.1f}× "
            f"and {theirs.best_seconds / ours.best_seconds:.1f}× our time, ratings within "
            f"{np.abs(differences - differences.mean()).max():.2f} Elo",
            flush=True,
        )


def plain() -> None:
    """1.7M battles, 130 models (target 30× arena-rank)"""
    compare(Work(), arena_rank, evalica)


def clustered() -> None:
    """The same over 50,000 voters, beside the peer's plain fit (target 8×)"""
    compare(Work(voters=50_000), arena_rank)


def prompts() -> None:
    """Over 50,000 voters and 100,000 prompts, beside the peer's plain fit (target 8×)"""
    compare(Work(voters=50_000, prompts=100_000), arena_rank)


def style() -> None:
    """With style control (target 15×)"""
    compare(Work(style=True), arena_rank)


def large() -> None:
    """10M battles, 5,000 models (target 4× arena-rank, in less memory)"""
    compare(Work(battles=10_000_000, models=5_000, calls=1), arena_rank, evalica)


def growth() -> None:
    """Ten times the battles (target at most 11×)"""
    small, tenfold = measure(ringside, Work()), measure(ringside, Work(battles=17_000_000))
    print(describe("1.7M", small), describe("17M", tenfold), sep="\n")
    print(
        f"  time grows {tenfold.first_seconds / small.first_seconds:.1f}× (first call) and "
        f"{tenfold.best_seconds / small.best_seconds:.1f}× (best), "
        f"memory {tenfold.added_bytes / small.added_bytes:.1f}×"
    )


def detect() -> None:
    """The rigging detector on 1M votes by 50,000 voters"""
    result = measure(detector, Work(battles=1_000_000, voters=50_000))
    print(f"{describe('detector', result)}: {len(result.ratings)} honest voters flagged")


if __name__ == "__main__":
    run_sections(
        __doc__,
        plain=plain,
        clustered=clustered,
        prompts=prompts,
        style=style,
        growth=growth,
        large=large,
        detector=detect,
    )
