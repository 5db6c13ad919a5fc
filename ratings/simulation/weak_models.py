"""Arenas with no attacker: models that fail, and the price of the defences on a weak model."""

from dataclasses import dataclass

import numpy as np

from ratings.battles import Battles
from ratings.errors import refuse_unless
from ratings.integrity import Review, Trust, find_riggers
from ratings.integrity.review import HELD
from ratings.rating import rate
from ratings.retirement import Action, Policy, judge
from ratings.simulation.attacks import MODELS, TIE_RATE, TRUTH, WORST, checks, random_pairs
from ratings.simulation.crowd import honest_scores
from ratings.simulation.replay import contenders
from ratings.simulation.scenario import MAX_VOTES

NETWORKS = 200
FAILING = ("steady", "brittle-1", "brittle-2", "brittle-3")
HARD_SHARE = 1 / 3
STEADY_SCORE = 0.55
MOST_VOTES_TO_RETIRE = 20_000


@dataclass(frozen=True)
class FailureOutcome:
    """`steady_lead` is the steady model's rating less its rivals' mean."""

    retired_at: int | None
    steady_lead: float


def play_failures(
    policy: Policy, *, forfeits: bool = True, votes: int = 6_000, seed: int = 0
) -> FailureOutcome:
    """Three rivals shine on easy prompts and fail on every third. A steady model answers all.

    Counting its rivals' failures as their losses, it scores 55% against each. Without `forfeits`
    those battles are void, as one that both sides fail always is.
    """
    refuse_unless({f"votes must be from 1 to {MAX_VOTES:,}": 1 <= votes <= MAX_VOTES})
    rng = np.random.default_rng(seed)
    a, b = np.sort(random_pairs(rng, votes, len(FAILING)), axis=0)
    is_hard = rng.random(votes) < HARD_SHARE
    on_easy = (STEADY_SCORE - HARD_SHARE) / (1 - HARD_SHARE)
    gaps = np.where(a == 0, 400 * np.log10(on_easy / (1 - on_easy)), 0)
    score = np.where(is_hard, 1, honest_scores(gaps, TIE_RATE, rng.random(votes)))
    counted = ~is_hard | (forfeits & (a == 0))
    source = rng.integers(NETWORKS, size=votes)
    played = Battles(FAILING, a, b, score, count=1 * counted, voter=source, voters=range(NETWORKS))
    retired_at = None
    for cast in checks(votes):
        battles = played.select(slice(cast))
        review = Review(battles, _all_networks(), policy)
        verdict = review.retirements(contenders(battles, FAILING))[0]
        if policy.auto_retire and verdict.action is Action.RETIRE:
            retired_at = retired_at or cast
    gaps_seen = [gap[0] for m in FAILING[1:] if (gap := review.table.difference(FAILING[0], m))]
    return FailureOutcome(retired_at, float(np.mean(gaps_seen or [0])))


@dataclass(frozen=True)
class Price:
    """The weak model's battles until it retired, without the defences and with them.

    A held retirement counts up to the hold, as what follows depends on the operator.
    """

    undefended: int
    defended: int
    was_held: bool


def price_of_defences(*, below_bar: float, skew: float, seed: int) -> Price:
    """The k-th busiest of 200 honest networks votes in proportion to k^-`skew`."""
    rng, policy, size = np.random.default_rng(seed), Policy(), MOST_VOTES_TO_RETIRE
    truth = np.r_[TRUTH[:WORST], -below_bar]
    a, b = random_pairs(rng, size)
    score = honest_scores(truth[a] - truth[b], TIE_RATE, rng.random(size))
    activity = np.arange(1, NETWORKS + 1) ** -float(skew)
    source = rng.choice(NETWORKS, size=size, p=activity / activity.sum())
    played = Battles(MODELS, a, b, score, voter=source, voters=range(NETWORKS))
    undefended = defended = 0
    was_held = False
    for cast in checks(size, growth=1.1):
        battles = played.select(slice(cast))
        running = contenders(battles, MODELS)
        so_far = running[WORST].battles
        if so_far < policy.min_battles:
            continue
        if not undefended and judge(rate(battles), running, policy)[WORST].action is Action.RETIRE:
            undefended = so_far
        if not defended:
            retires, was_held = _retires(battles, policy)
            defended = so_far if retires or was_held else 0
        if undefended and defended:
            break
    return Price(undefended or so_far, defended or so_far, was_held)


def _retires(battles: Battles, policy: Policy) -> tuple[bool, bool]:
    """Whether the weak model retires now, and whether that is being held."""
    review, running = Review(battles, _all_networks(), policy), contenders(battles, MODELS)
    if judge(review.table, running, policy)[WORST].action is not Action.RETIRE:
        return False, False
    if flags := find_riggers(battles, trust=_all_networks()):
        battles = battles.without_voters(flag.voter for flag in flags)
        review, running = Review(battles, _all_networks(), policy), contenders(battles, MODELS)
    verdict = review.retirements(running)[WORST]
    return verdict.action is Action.RETIRE, verdict.reason == HELD


def _all_networks() -> Trust:
    everyone = np.ones(NETWORKS, dtype=bool)
    return Trust(everyone, everyone)
