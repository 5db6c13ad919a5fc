"""Attacks on an arena of five models, judged by the functions that the site uses."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from ratings.arrays import Flags, Floats, Integers
from ratings.battles import Battles
from ratings.champion import choose_champion
from ratings.errors import refuse_unless
from ratings.integrity import Review, Trust, find_riggers
from ratings.rating import MEAN_RATING, rate
from ratings.retirement import Action, Policy, judge
from ratings.simulation.crowd import honest_scores
from ratings.simulation.replay import contenders
from ratings.simulation.scenario import MAX_VOTES
from ratings.table import Table

MODELS = ("best", "second", "third", "fourth", "worst")
TRUTH = np.array([50.0, 0, 0, 0, -10])
BEST, SECOND, FOURTH, WORST = 0, 1, 3, 4
TIE_RATE = 0.15
# While an ambush lasts, honest voters still cast this share of the votes.
HONEST_SHARE = 0.1
GENTLE_SHARE = 0.25
# A check follows each time the attack's votes have grown by this factor.
CHECK_GROWTH = 1.25


class Tactic(StrEnum):
    BURY = "bury"  # Always votes the best model down.
    BOOST = "boost"  # Always votes the worst up.
    SLEEPER = "sleeper"  # Buries, from networks that cast the arena's very first votes.
    AMBUSH = "ambush"  # Buries the best model from its first battle, as a newcomer.
    FLANK = "flank"  # Skips the best model's battles, and lifts two rivals over the other two.
    GENTLE = "gentle"  # Buries in a quarter of the battles, and is honest in the rest.


@dataclass(frozen=True)
class Attack:
    """`honest_votes` from `honest_networks` come first. Then one person casts `votes`.

    That person takes a fresh cookie for each battle, and goes round `networks` networks. With 0
    there is a fresh one each time.
    """

    tactic: Tactic = Tactic.BURY
    networks: int = 1
    votes: int = 6_000
    honest_votes: int = 250
    honest_networks: int = 50

    def __post_init__(self) -> None:
        least = {"networks": 0, "votes": 1, "honest_votes": 1, "honest_networks": 1}
        refuse_unless(
            {
                f"{name} must be from {n} to {MAX_VOTES:,}": n <= getattr(self, name) <= MAX_VOTES
                for name, n in least.items()
            }
        )

    @property
    def target(self) -> str:
        return MODELS[WORST if self.tactic is Tactic.BOOST else BEST]


@dataclass(frozen=True)
class AttackOutcome:
    """`retired_at` and `dethroned_at` count the attack's votes until the best model lost out.

    `elo_moved` is the target's rating at the end, less its rating from the honest votes alone.
    """

    retired_at: int | None
    dethroned_at: int | None
    disputed: bool
    elo_moved: float
    attackers_flagged: int
    honest_flagged: int


def play_attack(
    attack: Attack, policy: Policy, *, defended: bool = True, seed: int = 0
) -> AttackOutcome:
    """Undefended, each cookie is a voter, and there is no cap, detector or hold.

    The best model starts as champion. No model leaves, so the attack keeps every chance.
    """
    votes, is_attack = _votes(attack, np.random.default_rng(seed))
    honest = rate(votes.select(~is_attack), min_battles=0)
    if not defended:
        votes = _with_fresh_cookies(votes, is_attack)
    everyone = np.ones(len(votes.voters), dtype=bool)
    trust, start = Trust(everyone, everyone), len(votes) - attack.votes
    flagged: set[Hashable] = set()
    retired_at = dethroned_at = None
    disputed = False
    for cast in checks(attack.votes):
        if not defended and retired_at and dethroned_at and cast < attack.votes:
            continue
        battles = votes.select(slice(start + cast)).without_voters(flagged)
        while defended and (flags := find_riggers(battles, trust=trust)):
            flagged.update(flag.voter for flag in flags)
            battles = battles.without_voters(flagged)
        running = contenders(battles, MODELS)
        if defended:
            review = Review(battles, trust, policy)
            table, verdicts = review.table, review.retirements(running)
            champion = review.champion(running, MODELS[BEST])
            disputed |= bool(review.disputes)
        else:
            table = rate(battles, min_battles=policy.min_battles)
            verdicts = judge(table, running, policy)
            champion = choose_champion(table, running, MODELS[BEST], policy)
        if policy.auto_retire and verdicts[BEST].action is Action.RETIRE:
            retired_at = retired_at or cast
        if champion.model != MODELS[BEST]:
            dethroned_at = dethroned_at or cast
    innocent = len(flagged.intersection(range(attack.honest_networks)))
    moved = _lead(table, attack.target) - _lead(honest, attack.target)
    return AttackOutcome(
        retired_at, dethroned_at, disputed, moved, len(flagged) - innocent, innocent
    )


def checks(votes: int, growth: float = CHECK_GROWTH) -> Iterator[int]:
    """After how many votes to look: often at first, when one vote changes most."""
    cast = 0
    while cast < votes:
        cast = min(max(cast + 10, round(cast * growth)), votes)
        yield cast


def random_pairs(
    rng: np.random.Generator, size: int, models: int = len(MODELS)
) -> tuple[Integers, Integers]:
    a = rng.integers(models, size=size)
    return a, (a + rng.integers(1, models, size=size)) % models


def _votes(attack: Attack, rng: np.random.Generator) -> tuple[Battles, Flags]:
    """The honest sources are numbered first."""
    networks = attack.networks or attack.votes
    early = min(networks, attack.votes) if attack.tactic is Tactic.SLEEPER else 0
    start = early + attack.honest_votes
    size = start + attack.votes
    a, b = random_pairs(rng, size)
    is_attack = np.arange(size) >= start
    if attack.tactic is Tactic.AMBUSH:
        a[:start], b[:start] = (side + 1 for side in random_pairs(rng, start, len(MODELS) - 1))
        is_attack &= rng.random(size) >= HONEST_SHARE
    elif attack.tactic is Tactic.FLANK:
        rivals = random_pairs(rng, attack.votes, len(MODELS) - 1)
        a[start:], b[start:] = (side + 1 for side in rivals)
    score = honest_scores(TRUTH[a] - TRUTH[b], TIE_RATE, rng.random(size))
    cheats = is_attack & (
        rng.random(size) < (GENTLE_SHARE if attack.tactic is Tactic.GENTLE else 1)
    )
    wish = _wishes(attack.tactic)[a, b]
    score = np.where(cheats & ~np.isnan(wish), wish, score)
    is_attack[:early] = True
    source = rng.integers(attack.honest_networks, size=size)
    source[is_attack] = attack.honest_networks + np.arange(is_attack.sum()) % networks
    voters = range(attack.honest_networks + networks)
    return Battles(MODELS, a, b, score, voter=source, voters=voters), is_attack


def _wishes(tactic: Tactic) -> Floats:
    """The score that the attacker gives a against b. NaN where they vote honestly."""
    wishes = np.full((len(MODELS), len(MODELS)), np.nan)
    if tactic is Tactic.BOOST:
        wishes[WORST], wishes[:, WORST] = 1, 0
    elif tactic is Tactic.FLANK:
        wishes[SECOND:FOURTH, FOURTH:], wishes[FOURTH:, SECOND:FOURTH] = 0, 1
    else:
        wishes[BEST], wishes[:, BEST] = 0, 1
    return wishes


def _with_fresh_cookies(votes: Battles, is_attack: Flags) -> Battles:
    assert votes.voter is not None
    cookies = np.where(is_attack, len(votes.voters) + np.arange(len(votes)), votes.voter)
    return replace(votes, voter=cookies, voters=range(len(votes.voters) + len(votes)))


def _lead(table: Table, model: str) -> float:
    """Over the mean of all the models, whichever of them are provisional."""
    rating = table.ratings[table.places[model]] if model in table else MEAN_RATING
    return float(rating - (table.ratings.mean() if model in table else MEAN_RATING))
