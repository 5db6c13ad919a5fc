"""A policy applied to votes that were already cast."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ratings.battles import UNKNOWN_VOTER, Battles
from ratings.rating import rate
from ratings.retirement import Action, Contender, Policy, Verdict, judge
from ratings.table import Table


@dataclass(frozen=True)
class Replay:
    retired: tuple[Verdict, ...]
    votes_used: int
    votes_saved: int


def contenders(battles: Battles, models: Iterable[str]) -> list[Contender]:
    """Healthy, unprotected models that were active for all the battles."""
    size, sides = len(battles.models), np.r_[battles.a, battles.b]
    count = None if battles.count is None else np.tile(battles.count, 2)
    played = np.bincount(sides, count, minlength=size)
    voters = played
    if battles.voter is not None:
        voter = np.tile(battles.voter.astype(np.intp), 2)
        known = voter != UNKNOWN_VOTER
        if count is not None:
            sides, voter, known = sides[count > 0], voter[count > 0], known[count > 0]
        distinct = np.unique(voter[known] * size + sides[known])
        voters = np.bincount(np.r_[distinct % size, sides[~known]], minlength=size)
    places = [battles.models.index(model) for model in models]
    return [
        Contender(battles.models[i], battles=int(played[i]), voters=int(voters[i])) for i in places
    ]


def due_to_retire(
    table: Table, battles: Battles, active: Iterable[str], policy: Policy
) -> list[Verdict]:
    if not policy.auto_retire:
        return []
    verdicts = judge(table, contenders(battles, active), policy)
    return [verdict for verdict in verdicts if verdict.action is Action.RETIRE]


def replay(battles: Battles, policy: Policy, *, check_every: int = 25) -> Replay:
    """Takes the rows in order, and drops those whose model has been retired by then."""
    active = np.ones(len(battles.models), dtype=bool)
    used = np.zeros(len(battles), dtype=bool)
    retired: list[Verdict] = []
    unchecked = 0
    for row, (a, b) in enumerate(zip(battles.a, battles.b, strict=True)):
        used[row] = active[a] and active[b]
        unchecked += int(used[row])
        if unchecked == check_every:
            unchecked, so_far = 0, battles.select(used)
            table = rate(so_far, min_battles=policy.min_battles)
            models = [battles.models[place] for place in np.flatnonzero(active)]
            for verdict in due_to_retire(table, so_far, models, policy):
                active[battles.models.index(verdict.model)] = False
                retired.append(verdict)
    votes_used = battles.select(used).num_battles
    return Replay(tuple(retired), votes_used, battles.num_battles - votes_used)
