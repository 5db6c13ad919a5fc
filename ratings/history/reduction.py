"""From a full fit to the summary of its past."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from scipy.linalg import solve

from ratings.arrays import Flags, Floats, Integers
from ratings.battles import Battles
from ratings.fitting.parallel import blas_threads
from ratings.history.present import Present
from ratings.history.quick_fit import covariances_at
from ratings.history.summary import Summary
from ratings.rating import Solution, reference_models, solve_ratings
from ratings.table import Z_95, Table


def summarise(
    battles: Battles,
    current: Collection[str],
    *,
    min_battles: int = 30,
    anchor: tuple[str, float] | None = None,
    style_control: bool = False,
) -> tuple[Table, Summary | None]:
    """What `rate` gives, and a summary if the current models that have a battle share a group."""
    solution = solve_ratings(battles, min_battles, anchor, style_control, current)
    table = solution.table
    now = np.array([table.places[model] for model in current if model in table], dtype=int)
    if len(set(table.groups[now])) != 1:
        return table, None
    with blas_threads(len(table.models)):
        return table, _reduce(battles, solution, np.sort(now), min_battles, anchor)


def _reduce(
    battles: Battles,
    solution: Solution,
    now: Integers,
    min_battles: int,
    anchor: tuple[str, float] | None,
) -> Summary:
    table, fit = solution.table, solution.fit
    group = int(table.groups[now[0]])
    members = table.groups == group
    past = np.setdiff1d(np.flatnonzero(members), now)
    kept = np.r_[now, np.arange(len(members), len(fit.estimates))]
    whole = _ungrounded(fit.information, members)
    response = _response(whole, kept)

    wins, ties = table.wins[np.ix_(now, past)], table.ties[np.ix_(now, past)]
    losses = table.wins[np.ix_(past, now)].T
    records = np.column_stack([each.sum(axis=1) for each in (wins, ties, losses)])
    models, estimates = tuple(table.models[place] for place in now), fit.estimates[kept]
    present = Present(battles, models, records, fit.dropped)
    gradient, information = present.derivatives(estimates)
    kinds = [fit.scatter if each is None else each for each in solution.scatters]
    scatters = np.array([response.T @ (each + fit.guard) @ response for each in kinds])

    order = [table.models[place] for place in np.r_[now, past]]
    reference = members & reference_models(table.groups, ~table.provisional)
    is_anchored = anchor is not None and anchor[0] in order
    # The past is whatever the full fit holds beyond the votes among the current models.
    summary = Summary(
        models=models,
        estimates=estimates,
        gradient=-gradient,
        information=whole[kept] @ response - information,
        scatters=scatters - present.scatters(estimates, information),
        records=records,
        level_variances=np.zeros((len(kinds), len(now))),
        past_strengths=fit.estimates[past],
        past_response=response[past],
        past_settled=~table.provisional[past],
        past_ratings=table.ratings[past],
        past_margins=Z_95 * table.standard_errors[past],
        style_scale=solution.style_scale,
        dropped=fit.dropped,
        group=group,
        min_battles=min_battles,
        against_current=table.against_current,
        anchor=order.index(anchor[0]) if anchor and is_anchored else None,
        level=anchor[1] if anchor and is_anchored else float(table.ratings[reference].mean()),
    )
    full = table.covariance, table.clustered_covariance, table.prompt_covariance
    variances = np.array([(full[0] if each is None else each).diagonal()[now] for each in full])
    quick = covariances_at(summary, present, estimates).diagonal(axis1=1, axis2=2)
    return replace(summary, level_variances=variances - quick)


def _ungrounded(information: Floats, members: Flags) -> Floats:
    """Frees the model that the fit tied to zero: in a Laplacian, each row sums to nothing."""
    places, whole = np.flatnonzero(members), information.copy()
    whole[places, places] -= information[places, : len(members)].sum(axis=1)
    return whole


def _response(information: Floats, kept: Integers) -> Floats:
    """(estimates, kept): how the best value of every estimate moves with the kept ones."""
    rest = np.setdiff1d(np.arange(len(information)), kept)
    response = np.zeros((len(information), len(kept)))
    response[kept] = np.eye(len(kept))
    pull = information[np.ix_(rest, kept)]
    response[rest] = -solve(information[np.ix_(rest, rest)], pull, assume_a="pos")
    return response
