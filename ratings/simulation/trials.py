"""Experiments that put one decision on its own, among 20 models from N(1000, 50) with 15% ties."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ratings.arrays import Integers
from ratings.battles import Battles
from ratings.evidence import Evidence
from ratings.matchmaking import Matchmaker, PairWeights, pair_weights
from ratings.rating import MEAN_RATING, rate
from ratings.retirement import Action, Contender, Policy, judge
from ratings.simulation.crowd import honest_scores
from ratings.table import Z_95, Table

RIVALS, SPREAD, TIE_RATE = 20, 50, 0.15
BUDGET = 5_000
NEWCOMER = "newcomer"
POLICY = Policy(keep_best=5)


class Pool:
    """Rivals and a newcomer, whose votes are kept as counts."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.models = (*(f"rival-{n}" for n in range(RIVALS)), NEWCOMER)
        self.truth = self.rng.normal(MEAN_RATING, SPREAD, RIVALS + 1)
        self.counts = np.zeros((RIVALS + 1, RIVALS + 1, 3), dtype=int)

    def play(self, a: Integers, b: Integers) -> None:
        scores = honest_scores(self.truth[a] - self.truth[b], TIE_RATE, self.rng.random(len(a)))
        np.add.at(self.counts, (a, b, (2 * scores).astype(int)), 1)

    def settle_rivals(self) -> None:
        a = self.rng.integers(RIVALS, size=BUDGET * RIVALS // 2)
        self.play(a, (a + self.rng.integers(1, RIVALS, size=len(a))) % RIVALS)

    def table(self) -> Table:
        a, b, outcome = self.counts.nonzero()
        return rate(Battles(self.models, a, b, outcome / 2, count=self.counts[a, b, outcome]))


@dataclass(frozen=True)
class RetirementTrial:
    """When each rule retired the newcomer, or None. `fixed_budget` looks once, at BUDGET."""

    ringside: int | None
    ordinary_interval: int | None
    fixed_budget: int | None


def retirement_trial(*, below_bar: float, check_every: int, seed: int) -> RetirementTrial:
    pool = Pool(seed)
    pool.settle_rivals()
    pool.truth[-1] = np.sort(pool.truth[:-1])[-POLICY.keep_best] - below_bar
    rivals = [
        Contender(model, protected=True, voters=POLICY.min_voters) for model in pool.models[:-1]
    ]
    ours = ordinary = None
    played, due = 0, max(POLICY.min_battles, check_every)
    while played < BUDGET:
        pool.play(np.full(due - played, RIVALS), pool.rng.integers(RIVALS, size=due - played))
        played = due
        newcomer = Contender(NEWCOMER, battles=played, voters=played)
        verdict = judge(pool.table(), [newcomer, *rivals], POLICY)[0]
        assert verdict.gap is not None
        assert verdict.error is not None
        upper = verdict.gap + Z_95 * verdict.error
        ordinary = ordinary or (played if upper < 0 else None)
        ours = ours or (played if verdict.action is Action.RETIRE else None)
        boundary = Evidence(verdict.gap, verdict.error).upper_bound(POLICY.confidence)
        slack = boundary if ordinary else upper
        # A vote moves a bound by under 1000/played Elo, so checks before these cannot fire.
        checks = max(int(slack * played / 1000) // check_every, 1)
        due = BUDGET if ours and ordinary else min(played + checks * check_every, BUDGET)
    return RetirementTrial(ours, ordinary, BUDGET if upper < 0 else None)


def votes_to_know_a_newcomer(*, max_share: float, seed: int) -> int:
    """Until its interval is ±20, in a settled pool."""
    pool = Pool(seed)
    pool.settle_rivals()
    return _votes_until(pool, pool.models, max_share, lambda table: _known(table, NEWCOMER, 20))


def votes_to_know_a_pool(*, max_share: float, seed: int) -> int:
    """Until every interval is ±25, from nothing."""
    pool = Pool(seed)
    rivals = pool.models[:-1]
    return _votes_until(
        pool, rivals, max_share, lambda table: all(_known(table, each, 25) for each in rivals)
    )


def _known(table: Table, model: str, margin: float) -> bool:
    return model in table and Z_95 * table.standard_errors[table.places[model]] <= margin


def _votes_until(
    pool: Pool, models: tuple[str, ...], max_share: float, done: Callable[[Table], bool]
) -> int:
    votes, batch = 0, 25
    while not done(table := pool.table()):
        weights = pair_weights(table, models) if max_share else PairWeights.empty()
        matchmaker = Matchmaker(weights, models, max_share=max_share)
        pairs = [matchmaker.draw(pool.rng) for _ in range(batch)]
        pool.play(*np.array([(models.index(pair.a), models.index(pair.b)) for pair in pairs]).T)
        votes += batch
    return votes
