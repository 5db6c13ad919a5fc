"""Latency and throughput under concurrent requests."""

import secrets
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np

from inference.chat.api import all_or_none
from inference.chat.client import stream_reply
from inference.chat.events import NoAnswer, collect
from inference.chat.recipes import Recipe
from inference.chat.request import ChatRequest, Message
from inference.errors import ReplyBlocked
from inference.prompts.personas import SAMPLE_PERSONA, SAMPLE_REQUEST

BATCH_SIZES = (1, 3, 5, 6, 10)
TARGET_LATENCY_SECONDS = 3.7


async def measure_batch(
    recipe: Recipe, batch_size: int, *, timeout_seconds: float, rounds: int = 2
) -> dict[str, float]:
    """One row of `latencies`: `batch_size` clients each send `rounds` requests in turn.

    One size a call, so that a caller can wait for a quiet moment and repeat a disturbed row.
    Throughput is in replies a second. Any failed request fails the measurement.
    """

    async def client() -> list[float]:
        return [await _time_reply(recipe, timeout_seconds) for _ in range(rounds)]

    started = time.perf_counter()
    latencies = np.ravel(await all_or_none(client() for _ in range(batch_size)))
    return {
        "batch_size": batch_size,
        "throughput": len(latencies) / (time.perf_counter() - started),
        "latency_mean": float(latencies.mean()),
        "latency_p50": float(np.percentile(latencies, 50)),
        "latency_p90": float(np.percentile(latencies, 90)),
    }


def throughput_3p7s(latencies: Sequence[Mapping[str, float]]) -> float | None:
    """Replies a second at the load where mean latency first reaches 3.7 s, to two decimals."""
    points = sorted((row["batch_size"], row["latency_mean"]) for row in latencies)
    for (size, latency), (next_size, next_latency) in pairwise(points):
        if latency <= TARGET_LATENCY_SECONDS <= next_latency:
            batch = np.interp(TARGET_LATENCY_SECONDS, (latency, next_latency), (size, next_size))
            return round(float(batch) / TARGET_LATENCY_SECONDS, 2)
    return None


async def _time_reply(recipe: Recipe, timeout_seconds: float) -> float:
    started = time.perf_counter()
    events = stream_reply(recipe, _uncached(), timeout_seconds=timeout_seconds, background=True)
    with suppress(NoAnswer, ReplyBlocked):
        await collect(events)
    return time.perf_counter() - started


def _uncached() -> ChatRequest:
    """Every part opens with a fresh number, whichever part a formatter puts first."""
    sample, mark = SAMPLE_PERSONA, f"{secrets.randbelow(10**6):06}"
    persona = replace(
        sample,
        bot_name=f"{mark} {sample.bot_name}",
        memory=f"{mark}. {sample.memory}",
        prompt=f"{mark}. {sample.prompt}",
    )
    return persona.request(*(Message(m.role, f"{mark}. {m.text}") for m in SAMPLE_REQUEST.history))
