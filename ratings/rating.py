"""From battles to a table."""

import math

import numpy as np

from ratings.arrays import Flags, Floats, Integers
from ratings.battles import STYLE_FEATURES, Battles
from ratings.errors import InvalidInput
from ratings.fitting import intervals
from ratings.fitting.bradley_terry import ELO_PER_LOGIT, fit_plain
from ratings.fitting.parallel import blas_threads
from ratings.fitting.style import fit_style, style_scale
from ratings.fitting.tally import count_outcomes, soften, without_idle_models
from ratings.table import Table

MEAN_RATING = 1000.0


def rate(
    battles: Battles,
    *,
    min_battles: int = 30,
    anchor: tuple[str, float] | None = None,
    style_control: bool = False,
) -> Table:
    """Bradley–Terry ratings with 95% intervals, for every model that has a battle.

    The models with at least `min_battles` battles average 1000, unless `anchor`, a model and
    its rating, shifts the table.
    """
    battles = without_idle_models(battles)
    _check_anchor(anchor, battles.models)
    if not len(battles):
        return _empty_table()
    with blas_threads(len(battles.models)):
        return _rate(battles, min_battles, anchor, style_control)


def _rate(
    battles: Battles, min_battles: int, anchor: tuple[str, float] | None, style_control: bool
) -> Table:
    outcomes = count_outcomes(battles)
    tally, size = soften(outcomes, battles), len(battles.models)
    scale = style_scale(battles) if style_control else np.zeros(0)
    if style_control:
        fit = fit_style(battles, tally, scale)
    else:
        fit = fit_plain(tally, tally if battles.weight is None else soften(outcomes, battles, 2))

    provisional = outcomes.num_battles < min_battles
    reference = _reference_models(tally.groups, ~provisional)
    ratings = intervals.centre(fit.estimates[:size] * ELO_PER_LOGIT, tally.groups, reference)
    if anchor is None:
        ratings += MEAN_RATING
    else:
        ratings = ratings - ratings[battles.models.index(anchor[0])] + anchor[1]

    influence = intervals.influence(fit.information, tally.groups, reference)
    influence *= ELO_PER_LOGIT
    clustered = intervals.clustered_scatter(battles, fit.estimates, fit.scatter)

    def covariance(scatter: Floats) -> Floats:
        return influence @ (scatter + fit.guard) @ influence.T

    style_weights = (fit.estimates[size:] * scale * ELO_PER_LOGIT).tolist()
    return Table(
        models=battles.models,
        ratings=ratings,
        groups=tally.groups,
        provisional=provisional,
        wins=outcomes.wins,
        ties=outcomes.ties,
        covariance=covariance(fit.scatter),
        clustered_covariance=None if clustered is None else covariance(clustered),
        style_weights=dict(zip(STYLE_FEATURES, style_weights, strict=False)),
    )


def _check_anchor(anchor: tuple[str, float] | None, models: tuple[str, ...]) -> None:
    if anchor is None:
        return
    model, rating = anchor
    if model not in models:
        raise InvalidInput(f"The anchor {model!r} has no battles in these votes.")
    if not math.isfinite(rating):
        raise InvalidInput(f"The anchor's rating must be a finite number, not {rating}.")


def _reference_models(groups: Integers, settled: Flags) -> Flags:
    """A group's settled models, or all of them while fewer than two are settled."""
    return settled | (np.bincount(groups, settled) < 2)[groups]


def _empty_table() -> Table:
    matrix = np.zeros((0, 0))
    return Table((), np.zeros(0), np.zeros(0, int), np.zeros(0, bool), matrix, matrix, matrix)
