"""Bradley–Terry by maximum likelihood. Strengths are in log-odds."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import diags_array
from scipy.sparse.linalg import cg
from scipy.special import expit

from ratings.arrays import Floats, Integers
from ratings.fitting.tally import Tally

ELO_PER_LOGIT = 400 / math.log(10)
TOLERANCE = 1e-5  # Convergence is quadratic, so a step this small leaves about 1e-10.
MAX_STEPS = 200
MIN_MODELS_FOR_ITERATION = 1_000  # From here conjugate gradients beat a factorisation.


@dataclass(frozen=True, eq=False)
class Fit:
    """Estimates (strengths, then any style weights) and the parts of their sandwich covariance.

    `information` is H, made invertible by `ground`. `scatter` is B of the real votes, and
    `guard` what thin evidence adds to it. `dropped` are the places of the style features left out.
    """

    estimates: Floats
    information: Floats
    scatter: Floats
    guard: Floats
    dropped: tuple[int, ...] = ()


def win_chances(strengths: Floats) -> Floats:
    margins = np.subtract.outer(strengths, strengths)
    return expit(margins, out=margins)


def laplacian(weights: Floats) -> Floats:
    """Σ weight·xx′ from symmetric pair weights, which it overwrites."""
    degrees = weights.sum(axis=1)
    np.negative(weights, out=weights)
    np.fill_diagonal(weights, degrees)
    return weights


def ground(information: Floats, groups: Integers) -> Floats:
    """Ties one model of each group to zero, in place. Differences are unaffected."""
    by_information = np.argsort(-information.diagonal()[: len(groups)], kind="stable")
    pinned = by_information[np.unique(groups[by_information], return_index=True)[1]]
    information[pinned, pinned] += 1 + information[pinned, pinned]
    return information


def virtual_ties(tally: Tally, circles: Integers | None = None) -> Floats | float:
    """One tie, spread over its battles, for each circle of models that only won or only lost.

    Without it the estimate is infinite. Where the plain estimate exists, this is zero.
    """
    circles = tally.circles if circles is None else circles
    if not circles.any():
        return 0.0
    crossing = (tally.wins + tally.wins.T) * np.not_equal.outer(circles, circles)
    of_circle = np.maximum(np.bincount(circles, crossing.sum(axis=1)), 1)[circles]
    return crossing / np.minimum.outer(of_circle, of_circle)


def solve(information: Floats, gradient: Floats) -> Floats:
    if len(gradient) >= MIN_MODELS_FOR_ITERATION:
        jacobi = diags_array(1 / information.diagonal())
        step, failed = cg(information, gradient, rtol=1e-8, maxiter=60, M=jacobi)
        if not failed:
            return step
    # The transpose of a symmetric matrix is itself in LAPACK's order, which saves a copy.
    factor = cho_factor(information.T, check_finite=False)
    return cho_solve(factor, gradient, check_finite=False)


def maximise(
    start: Floats,
    newton_step: Callable[[Floats], tuple[Floats, float]],
    tolerance: float = TOLERANCE,
) -> Floats:
    """Newton's method. `newton_step` gives a step and the most it changes any battle's margin."""
    estimates = start
    for _ in range(MAX_STEPS):
        step, reach = newton_step(estimates)
        # Either step is sure to raise a logistic likelihood, which is generalised self-concordant.
        estimates = estimates + step * (math.log1p(reach) / reach if reach > 1.75 else 1)
        if reach < tolerance:
            return estimates
    raise ArithmeticError(f"The ratings did not converge in {MAX_STEPS} steps.")


def largest_margin(step: Floats, played: Floats) -> float:
    spread = float(np.ptp(step))
    if spread <= 1:
        return spread
    return float(np.subtract.outer(step, step).max(where=played > 0, initial=0))


def fit_strengths(tally: Tally) -> Floats:
    ties = tally.ties + virtual_ties(tally)
    played = tally.wins + tally.wins.T + ties
    points = tally.wins.sum(axis=1) + ties.sum(axis=1) / 2

    def newton_step(strengths: Floats) -> tuple[Floats, float]:
        chances = win_chances(strengths)
        expected = played * chances
        gradient = points - expected.sum(axis=1)
        expected *= np.subtract(1, chances, out=chances)
        step = solve(ground(laplacian(expected), tally.groups), gradient)
        return step, largest_margin(step, played)

    return maximise(np.zeros(len(points)), newton_step)


def guard_scatter(
    num_battles: Floats, weights: Floats, chances: Floats, virtual: Floats | float
) -> Floats:
    """B of the virtual ties, and of two more decisive battles for each model.

    Residuals alone give a model with only ties no error at all, and any model with few battles
    too small a one. `weights` is each pair's Σ p(1-p).
    """
    extra = 2 / num_battles
    guard = np.maximum.outer(extra, extra)
    guard *= weights
    if np.any(virtual):
        guard += virtual * (0.5 - chances) ** 2
    return laplacian(guard)


def fit_plain(tally: Tally, squared: Tally) -> Fit:
    """`squared` is the same tally with each vote's weight squared."""
    strengths = fit_strengths(tally)
    chances, virtual = win_chances(strengths), virtual_ties(tally)
    weights = (tally.wins + tally.wins.T + tally.ties + virtual) * chances * (1 - chances)
    guard = guard_scatter(tally.num_battles, weights, chances, virtual)
    scatter = squared.wins * (1 - chances) ** 2
    scatter = scatter + scatter.T + squared.ties * (0.5 - chances) ** 2 - squared.excess_scatter
    return Fit(strengths, ground(laplacian(weights), tally.groups), laplacian(scatter), guard)
