"""Bradley–Terry with the replies' style as covariates."""

from functools import partial

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ratings.arrays import Floats, Integers
from ratings.battles import Battles
from ratings.errors import InvalidInput
from ratings.fitting.bradley_terry import (
    Fit,
    fit_strengths,
    ground,
    guard_scatter,
    laplacian,
    largest_margin,
    maximise,
    solve,
    virtual_ties,
    win_chances,
)
from ratings.fitting.parallel import blocks, run_all
from ratings.fitting.tally import Tally

# A fixed prior on each standardised weight keeps it finite when style alone explains the votes.
PRIOR_PRECISION = 1.0
# Each step reads every vote. The one after a step this small would move no rating by 0.001 Elo.
TOLERANCE = 1e-3
# A feature is dropped if less than this share of it is left once the two models are known.
MIN_OWN_SHARE = 0.1


def style_scale(battles: Battles) -> Floats:
    """Each feature's spread about zero. Centring on the mean would favour one side."""
    if battles.style is None:
        raise InvalidInput("Style control needs style features, and these votes have none.")
    weighted = battles.style if battles.count is None else battles.style * battles.count[:, None]
    scale = np.sqrt(np.einsum("rk,rk->k", weighted, battles.style) / battles.num_battles)
    return np.where(scale > 0, scale, 1)


def fit_style(battles: Battles, tally: Tally, scale: Floats) -> Fit:
    """The estimates are the strengths, then the weights of the unscaled features."""
    size, virtual = len(battles.models), virtual_ties(tally)
    played = tally.wins + tally.wins.T + tally.ties
    prior = np.diag(np.r_[np.zeros(size), PRIOR_PRECISION * scale**2])
    start = np.r_[fit_strengths(tally), np.zeros(len(scale))]
    at_start, information = sum_over_votes(battles, start, scatter=False)
    dropped = _inseparable(information, tally.groups)

    def newton_step(estimates: Floats) -> tuple[Floats, float]:
        gradient = at_start
        if estimates is not start:
            gradient, information[:] = sum_over_votes(battles, estimates, scatter=False)
        hold_at_zero(gradient, information, [size + feature for feature in dropped])
        chances = win_chances(estimates[:size])
        gradient -= prior @ estimates
        gradient[:size] += (virtual * (0.5 - chances)).sum(axis=1)
        information[:size, :size] += laplacian(virtual * chances * (1 - chances))
        step = solve(
            ground(np.add(information, prior, out=information), tally.groups),
            gradient,
        )
        return step, largest_margin(step[:size], played) + float(np.abs(step[size:]).sum())

    estimates = maximise(start, newton_step, TOLERANCE)
    weights = np.negative(information[:size, :size])
    np.fill_diagonal(weights, 0)
    guard = prior.copy()
    guard[:size, :size] = guard_scatter(
        tally.num_battles, weights, win_chances(estimates[:size]), virtual
    )
    scatter = sum_over_votes(battles, estimates, scatter=True)[1]
    return Fit(estimates, information, scatter, guard, dropped)


def hold_at_zero(gradient: Floats, information: Floats, places: list[int]) -> None:
    """Takes those estimates out of the votes' sums, in place, so that only the prior has a say."""
    gradient[places] = information[places] = information[:, places] = 0


def _inseparable(information: Floats, groups: Integers) -> tuple[int, ...]:
    """The features that say little more than which models met, as when only one uses bold.

    The votes cannot tell such a feature's worth from that model's strength.
    """
    size = len(groups)
    cross, whole = information[:size, size:], information[size:, size:]
    factor = cho_factor(ground(information[:size, :size].copy(), groups), check_finite=False)
    own = whole - cross.T @ cho_solve(factor, cross, check_finite=False)
    kept: list[int] = []

    def beyond_kept(matrix: Floats, feature: int) -> float:
        shared = matrix[kept, feature]
        explained = shared @ np.linalg.pinv(matrix[np.ix_(kept, kept)], rcond=1e-9) @ shared
        return float(matrix[feature, feature] - explained)

    dropped = []
    for feature in range(len(whole)):
        # The margin keeps a feature that is absent, or that only repeats another.
        least = MIN_OWN_SHARE * beyond_kept(whole, feature) - 1e-6 * whole[feature, feature]
        if least > 0 and beyond_kept(own, feature) < least:
            dropped.append(feature)
        else:
            kept.append(feature)
    return tuple(dropped)


def sum_over_votes(battles: Battles, estimates: Floats, *, scatter: bool) -> tuple[Floats, Floats]:
    """The gradient, with the information H or else the scatter B."""
    size = len(battles.models)
    parts = blocks(len(battles), at_least=size * size)
    halves = [partial(_sum_blocks, battles, estimates, parts[n::2], scatter) for n in (0, 1)]
    one, other = run_all(halves, rows=len(battles))
    by_pair, by_feature = one[0] + other[0], one[1] + other[1]
    weights = by_pair[0]
    by_model = by_pair[1:].sum(axis=2) - by_pair[1:].sum(axis=1)
    matrix = np.block(
        [
            [laplacian(weights + weights.T), by_model[1:].T],
            [by_model[1:], by_feature[1:]],
        ]
    )
    return np.r_[by_model[0], by_feature[0]], matrix


def _sum_blocks(
    battles: Battles, estimates: Floats, parts: list[slice], scatter: bool
) -> tuple[Floats, Floats]:
    """Sums for each pair of (weight, residual, weight·features), and the last two · features."""
    size = len(battles.models)
    width = len(estimates) - size
    style = (
        battles.style if width and battles.style is not None else np.zeros((len(battles), width))
    )
    deficits = np.subtract.outer(estimates[:size], estimates[:size]).T.ravel()
    by_pair, by_feature = np.zeros((2 + width, size * size)), np.zeros((1 + width, width))
    for rows in parts:
        features = style[rows].T
        pairs = battles.a[rows] * np.intp(size) + battles.b[rows]
        with np.errstate(over="ignore"):
            chances = 1 / (1 + np.exp(deficits.take(pairs) - estimates[size:] @ features))
        terms = np.empty((2 + width, len(pairs)))
        np.subtract(battles.score[rows], chances, out=terms[1])
        left, right = (terms[1], terms[1]) if scatter else (chances, 1 - chances)
        np.multiply(left, right, out=terms[0])
        if battles.count is not None:
            terms[:2] *= battles.count[rows]
        if battles.weight is not None:
            terms[:2] *= battles.weight[rows] ** (2 if scatter else 1)
        np.multiply(features, terms[0], out=terms[2:])
        by_feature += terms[1:] @ features.T
        for total, term in zip(by_pair, terms, strict=True):
            total += np.bincount(pairs, term, minlength=size * size)
    return by_pair.reshape(-1, size, size), by_feature
