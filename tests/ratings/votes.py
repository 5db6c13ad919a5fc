"""Votes for tests."""

import numpy as np
from hypothesis import strategies as st

from benchmarks.verdicts import read_llmfao
from ratings import Battles
from ratings.simulation.crowd import honest_scores
from tests.support import public_data


def record(a, b, wins=0, losses=0, ties=0, **fields):
    return [
        {"model_a": a, "model_b": b, "winner": winner, "count": count, **fields}
        for winner, count in (("a", wins), ("b", losses), ("tie", ties))
        if count
    ]


def width(row):
    return row.elo_upper - row.elo_lower


def battles_of(*records):
    return Battles.from_records(row for rows in records for row in rows)


def honest_votes(truth, votes, *, voters=200, seed=0):
    rng, names, ratings = np.random.default_rng(seed), list(truth), np.array([*truth.values()])
    a = rng.integers(len(names), size=votes)
    b = (a + rng.integers(1, len(names), size=votes)) % len(names)
    scores = honest_scores(ratings[a] - ratings[b], 0.15, rng.random(votes))
    return [
        {"model_a": names[i], "model_b": names[j], "winner": score, "voter": f"voter-{voter}"}
        for i, j, score, voter in zip(a, b, scores, rng.integers(voters, size=votes), strict=True)
    ]


def settled_board():
    return (
        record("gold", "silver", 600, 400)
        + record("silver", "bronze", 600, 400)
        + record("gold", "bronze", 690, 310)
    )


def real_votes():
    return read_llmfao(public_data("llmfao-crowd-comparisons.csv"))


MODELS = tuple("abcdef")
any_vote = st.builds(
    lambda pair, **fields: {"model_a": pair[0], "model_b": pair[1], **fields},
    pair=st.permutations(MODELS),
    winner=st.sampled_from([0, 0.5, 1]),
    count=st.sampled_from([1, 2, 40, 5000]),
    voter=st.sampled_from([None, "x", "y", "z"]),
    style_a=st.lists(st.integers(0, 9), min_size=4, max_size=4),
    style_b=st.lists(st.integers(0, 9), min_size=4, max_size=4),
)
any_votes = st.lists(any_vote, min_size=1, max_size=25)
