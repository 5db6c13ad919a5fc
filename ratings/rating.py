"""From battles to a table."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ratings.arrays import Flags, Floats, Integers
from ratings.battles import STYLE_FEATURES, Battles
from ratings.errors import InvalidInput
from ratings.fitting import intervals
from ratings.fitting.bradley_terry import ELO_PER_LOGIT, Fit, fit_plain
from ratings.fitting.parallel import blas_threads
from ratings.fitting.style import fit_style, style_scale
from ratings.fitting.tally import count_outcomes, soften, without_idle_models
from ratings.table import Table

MEAN_RATING = 1000.0
LONG_HISTORY = 50  # Models that no longer battle.


@dataclass(frozen=True, eq=False)
class Solution:
    """A table, with the fit and the scatters (plain, by voter, by prompt) that it came from."""

    table: Table
    fit: Fit
    scatters: tuple[Floats | None, ...]
    style_scale: Floats


def rate(
    battles: Battles,
    *,
    min_battles: int = 30,
    anchor: tuple[str, float] | None = None,
    style_control: bool = False,
    current: Collection[str] = (),
) -> Table:
    """Bradley–Terry ratings with 95% intervals, for every model that has a battle.

    The models with at least `min_battles` battles average 1000, unless `anchor`, a model and
    its rating, shifts the table. `current` names the models that still battle. After a long
    chain of predecessors, intervals are measured against these, and not against all.
    """
    if not battles.num_battles:
        _check_anchor(anchor, ())
        return _empty_table()
    return solve_ratings(battles, min_battles, anchor, style_control, current).table


def solve_ratings(
    battles: Battles,
    min_battles: int,
    anchor: tuple[str, float] | None,
    style_control: bool,
    current: Collection[str],
) -> Solution:
    battles = without_idle_models(battles)
    _check_anchor(anchor, battles.models)
    with blas_threads(len(battles.models)):
        return _solve(battles, min_battles, anchor, style_control, set(current))


def _solve(
    battles: Battles,
    min_battles: int,
    anchor: tuple[str, float] | None,
    style_control: bool,
    current: set[str],
) -> Solution:
    outcomes = count_outcomes(battles)
    tally, size = soften(outcomes, battles), len(battles.models)
    scale = style_scale(battles) if style_control else np.zeros(0)
    if style_control:
        fit = fit_style(battles, tally, scale)
    else:
        fit = fit_plain(tally, tally if battles.weight is None else soften(outcomes, battles, 2))

    groups, provisional = tally.groups, outcomes.num_battles < min_battles
    reference = reference_models(groups, ~provisional)
    ratings = intervals.centre(fit.estimates[:size] * ELO_PER_LOGIT, groups, reference)
    if anchor is None:
        ratings += MEAN_RATING
    else:
        ratings = ratings - ratings[battles.models.index(anchor[0])] + anchor[1]

    inverse, against_current = intervals.invert(fit.information), False
    is_current = np.array([model in current for model in battles.models])
    for group in np.unique(groups[is_current]):
        members = groups == group
        now, past = members & is_current, members & ~is_current
        is_long = now.sum() >= 2 and past.sum() >= LONG_HISTORY
        if is_long and intervals.has_drifted(fit.information, inverse, members & reference, past):
            against_current, reference[past] = True, False
            reference[now] = reference_models(groups[now], ~provisional[now])
    # How each centred rating moves with the gradient.
    influence = intervals.centre(inverse[:size], groups, reference)
    influence *= ELO_PER_LOGIT
    by_voter, by_prompt = intervals.clustered_scatters(battles, fit.estimates, fit.scatter)

    def covariance(scatter: Floats) -> Floats:
        return influence @ (scatter + fit.guard) @ influence.T

    table = Table(
        models=battles.models,
        ratings=ratings,
        groups=groups,
        provisional=provisional,
        wins=outcomes.wins,
        ties=outcomes.ties,
        covariance=covariance(fit.scatter),
        clustered_covariance=None if by_voter is None else covariance(by_voter),
        prompt_covariance=None if by_prompt is None else covariance(by_prompt),
        style_weights=style_weights(fit.estimates[size:], scale),
        dropped_features=tuple(STYLE_FEATURES[feature] for feature in fit.dropped),
        against_current=against_current,
    )
    return Solution(table, fit, (fit.scatter, by_voter, by_prompt), scale)


def style_weights(estimates: Floats, scale: Floats) -> dict[str, float]:
    return dict(zip(STYLE_FEATURES, (estimates * scale * ELO_PER_LOGIT).tolist(), strict=False))


def _check_anchor(anchor: tuple[str, float] | None, models: tuple[str, ...]) -> None:
    if anchor is None:
        return
    model, rating = anchor
    if model not in models:
        raise InvalidInput(f"The anchor {model!r} has no battles in these votes.")
    if not math.isfinite(rating):
        raise InvalidInput(f"The anchor's rating must be a finite number, not {rating}.")


def reference_models(groups: Integers, settled: Flags) -> Flags:
    """A group's settled models, or all of them while fewer than two are settled."""
    return settled | (np.bincount(groups, settled) < 2)[groups]


def _empty_table() -> Table:
    matrix = np.zeros((0, 0))
    return Table((), np.zeros(0), np.zeros(0, int), np.zeros(0, bool), matrix, matrix, matrix)
