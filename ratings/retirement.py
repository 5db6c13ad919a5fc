"""Which models to retire, and why."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from ratings.errors import InvalidInput, refuse_unless
from ratings.evidence import Evidence, weigh
from ratings.table import Z_95, Table


@dataclass(frozen=True)
class Policy:
    auto_retire: bool = True
    keep_best: int = 3
    confidence: float = 0.95
    min_battles: int = 30
    min_voters: int = 5
    battle_budget: int | None = None

    def __post_init__(self) -> None:
        budget = self.battle_budget
        refuse_unless(
            {
                "keep_best must be at least 2": self.keep_best >= 2,
                "confidence must be at least 0.5 and below 1": 0.5 <= self.confidence < 1,
                "min_battles must not be negative": self.min_battles >= 0,
                "min_voters must not be negative": self.min_voters >= 0,
                "battle_budget must be at least 1": budget is None or budget >= 1,
            }
        )


@dataclass(frozen=True)
class Contender:
    """A model in the arena. `battles` and distinct `voters` count from its last activation."""

    model: str
    protected: bool = False
    healthy: bool = True
    battles: int = 0
    voters: int = 0


class Action(StrEnum):
    RETIRE = "retire"
    AT_RISK = "at_risk"
    KEEP = "keep"


@dataclass(frozen=True)
class Verdict:
    """`gap` is the model's rating less that of `bar`, and `error` its standard error.

    `battles_left` estimates how long a model at risk lasts if its gap holds.
    """

    model: str
    action: Action
    reason: str
    battles: int
    voters: int
    bar: str | None = None
    gap: float | None = None
    error: float | None = None
    battles_left: int | None = None


def judge(table: Table, contenders: Sequence[Contender], policy: Policy) -> list[Verdict]:
    """A verdict for each contender, whether or not `policy.auto_retire` lets the caller act on it.

    A model retires only below `keep_best` healthy ones, and the best `keep_best` of those are
    below too few. So all the verdicts can be applied together, and two or more can still battle.
    """
    if len({contender.model for contender in contenders}) < len(contenders):
        raise InvalidInput("A contender is listed twice.")
    able = [each.model for each in contenders if each.healthy and each.model in table]
    able.sort(key=lambda model: (-table.ratings[table.places[model]], model))
    groups: dict[int, list[str]] = {}
    for model in able:
        groups.setdefault(table.groups[table.places[model]], []).append(model)

    judged = {each.model for each in contenders if each.voters >= policy.min_voters}

    def verdict(contender: Contender) -> Verdict:
        if contender.protected:
            return _kept(contender, "It is protected.")
        if contender.model not in table:
            return _kept(contender, "It has had no battle yet.")
        group = groups.get(table.groups[table.places[contender.model]], [])
        rivals = [model for model in group if model != contender.model]
        if len(rivals) >= policy.keep_best:
            return _against_the_bar(table, contender, rivals, judged, policy)
        too_few = f"fewer than {policy.keep_best} other models that can battle"
        if len(group) < len(able):
            return _kept(contender, f"A path of battles joins it to {too_few}.")
        return _kept(contender, f"The ratings hold {too_few}.")

    return [verdict(contender) for contender in contenders]


def _kept(contender: Contender, reason: str) -> Verdict:
    return Verdict(contender.model, Action.KEEP, reason, contender.battles, contender.voters)


def _against_the_bar(
    table: Table, contender: Contender, rivals: list[str], judged: set[str], policy: Policy
) -> Verdict:
    model, bar = contender.model, rivals[policy.keep_best - 1]
    evidence = weigh(table, model, bar, policy.confidence)
    # Rounded, so that the last bits of a float do not put one of two equal models below the other.
    if round(evidence.gap, 6) >= 0:
        action, reason = Action.KEEP, f"It is among the best {policy.keep_best}."
    else:
        # The cap cannot hold a network that is all of a newcomer's votes.
        witnessed = [rival for rival in rivals if rival in judged]
        action, finding = _decide(table, contender, witnessed, evidence, policy)
        reason = (
            f"After {contender.battles:,} battles it is {-evidence.gap:.0f} Elo (standard error "
            f"{evidence.error:.0f}) below the bar, {bar}, {finding}."
        )
    left = _battles_left(table, contender, evidence, policy) if action is Action.AT_RISK else None
    counts = contender.battles, contender.voters
    return Verdict(model, action, reason, *counts, bar, evidence.gap, evidence.error, left)


def _decide(
    table: Table, contender: Contender, rivals: list[str], evidence: Evidence, policy: Policy
) -> tuple[Action, str]:
    if contender.battles < policy.min_battles:
        return Action.AT_RISK, f"but no model retires before {policy.min_battles:,} battles"
    if contender.voters < policy.min_voters:
        needed = f"{contender.voters} of the {policy.min_voters} voters needed"
        return Action.AT_RISK, f"but only {needed} have judged it"
    proven = evidence.upper_bound(policy.confidence) < 0
    if proven and _clearly_outranked(table, contender.model, rivals, policy):
        return Action.RETIRE, f"which proves it weaker with {100 * policy.confidence:g}% confidence"
    budget = policy.battle_budget
    if (
        budget
        and contender.battles >= budget
        and _settled_above(table, contender.model, rivals) >= policy.keep_best
    ):
        return Action.RETIRE, f"and its budget of {budget:,} battles is spent"
    if proven:
        return Action.AT_RISK, "but some of the models above it have yet to prove their place"
    return Action.AT_RISK, "which could still be chance"


def _clearly_outranked(table: Table, model: str, rivals: list[str], policy: Policy) -> bool:
    """A newcomer's lucky start raises the bar by one place. That must not cost anyone theirs."""
    clear = 0
    for rival in rivals:
        evidence = weigh(table, model, rival, policy.confidence)
        clear += (
            min(evidence.gap + Z_95 * evidence.error, evidence.upper_bound(policy.confidence)) < 0
        )
        if clear == policy.keep_best:
            return True
    return False


def _settled_above(table: Table, model: str, rivals: list[str]) -> int:
    places = [table.places[rival] for rival in rivals]
    above = table.ratings[places] > table.ratings[table.places[model]]
    return int((above & ~table.provisional[places]).sum())


def _battles_left(
    table: Table, contender: Contender, evidence: Evidence, policy: Policy
) -> int | None:
    is_proven = evidence.upper_bound(policy.confidence) < 0
    has_had_its_battles = contender.battles >= policy.min_battles
    if has_had_its_battles and (is_proven or contender.voters < policy.min_voters):
        return None  # It waits for other voters, or for its rivals' battles.
    limits = [] if policy.battle_budget is None else [policy.battle_budget - contender.battles]
    growth = evidence.growth_to_prove(policy.confidence)
    if growth is not None:
        limits.append(round((growth - 1) * table[contender.model].num_battles))
    return max(min(limits), policy.min_battles - contender.battles, 1) if limits else None
