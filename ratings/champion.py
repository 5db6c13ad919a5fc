"""Which model serves as the champion."""

from collections.abc import Sequence
from dataclasses import dataclass

from ratings.errors import refuse_unless
from ratings.evidence import weigh
from ratings.retirement import Contender, Policy
from ratings.table import Table


@dataclass(frozen=True)
class Choice:
    """`model` is None if nothing runs. `held` would have won, but for disputed votes."""

    model: str | None
    reason: str
    held: str | None = None


def choose_champion(
    table: Table,
    contenders: Sequence[Contender],
    current: str | None,
    policy: Policy,
    *,
    tags: int = 1,
) -> Choice:
    """The champion among the running models, which are listed oldest first.

    `current` stays until it leaves or a challenger is proven better. The chance of a wrong change
    is shared among the challengers, so equals do not take turns. For a tag's champion, pass that
    tag's table and counts, the number of `tags`, and the overall champion if the tag has none.
    """
    refuse_unless({"tags must be at least 1": tags >= 1})
    seated = next((each for each in contenders if each.model == current), None)
    if current is None or seated is None:
        return _first(table, contenders, policy)
    if not _has_a_record(seated, policy):
        return Choice(current, "Too few sources have judged it for a challenger to pass it.")
    challengers = [each for each in contenders if each.model != current]
    confidence = 1 - (1 - policy.confidence) / (tags * max(len(challengers), 1))
    leads = {
        each.model: -weigh(table, current, each.model, confidence).upper_bound(confidence)
        for each in challengers
        if each.healthy and _has_a_record(each, policy) and table.connected(current, each.model)
    }
    best = max(leads, key=leads.__getitem__, default=None)
    if best is None or leads[best] <= 0:
        return Choice(current, "No challenger is proven better.")
    gap = table.ratings[table.places[best]] - table.ratings[table.places[current]]
    proof = f"which proves it stronger with {100 * policy.confidence:g}% confidence"
    return Choice(best, f"It is {gap:.0f} Elo above {current}, {proof}.")


def _first(table: Table, contenders: Sequence[Contender], policy: Policy) -> Choice:
    able = [each for each in contenders if each.healthy] or contenders
    if not able:
        return Choice(None, "No model is running.")
    rated = [each for each in able if each.model in table]
    # A few lucky or bought votes must not beat a record.
    names = {each.model for each in [r for r in rated if _has_a_record(r, policy)] or rated}
    for row in table.rows:
        if row.model in names:
            return Choice(row.model, "It has the best conservative Elo of the running models.")
    return Choice(able[0].model, "It is the oldest running model, and none is rated yet.")


def _has_a_record(contender: Contender, policy: Policy) -> bool:
    return contender.battles >= policy.min_battles and contender.voters >= policy.min_voters
