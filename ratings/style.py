"""Bradley–Terry with the replies' style as covariates."""

import numpy as np
from scipy.special import expit

from ratings import fit
from ratings.arrays import Floats
from ratings.battles import Battles
from ratings.errors import InvalidInput
from ratings.tally import Tally

# A fixed prior on each standardised weight keeps it finite when style alone explains the votes.
PRIOR_PRECISION = 1.0


def standardised_style(battles: Battles) -> Floats:
    """(features, rows). Scaled but not centred, because centring would favour one side."""
    if battles.style is None:
        raise InvalidInput("Style control needs style features, and these votes have none.")
    features = np.array(battles.style.T, order="C", dtype=float)
    weighted = features if battles.count is None else features * battles.count
    scale = np.sqrt(np.einsum("kr,kr->k", weighted, features) / battles.num_battles)
    features /= np.where(scale > 0, scale, 1)[:, None]
    return features


def fit_style(battles: Battles, tally: Tally, features: Floats) -> fit.Fit:
    size, total = len(battles.models), len(battles.models) + len(features)
    pairs = battles.a.astype(np.intp) * size + battles.b
    count = 1.0 if battles.count is None else battles.count
    virtual = fit.virtual_ties(tally)
    played = tally.wins + tally.wins.T + tally.ties
    extremes = np.abs(features).max(axis=1)
    prior = np.diag(np.r_[np.zeros(size), np.full(len(features), PRIOR_PRECISION)])

    def by_pair(values: Floats) -> Floats:
        return np.bincount(pairs, values, minlength=size * size).reshape(size, size)

    def by_model(values: Floats) -> Floats:
        sums = by_pair(values)
        return sums.sum(axis=1) - sums.sum(axis=0)

    def outer_sum(weights: Floats) -> Floats:
        result = np.empty((total, total))
        pair_weights = by_pair(weights)
        result[:size, :size] = fit.laplacian(pair_weights + pair_weights.T)
        for place, feature in enumerate(features, size):
            weighted = feature * weights
            result[place] = result[:, place] = np.r_[by_model(weighted), features @ weighted]
        return result

    def chances_at(estimates: Floats) -> Floats:
        strengths = estimates[:size]
        return expit(
            np.subtract.outer(strengths, strengths).take(pairs) + estimates[size:] @ features
        )

    def information_at(estimates: Floats, chances: Floats) -> Floats:
        level = fit.win_chances(estimates[:size])
        information = outer_sum(count * chances * (1 - chances)) + prior
        information[:size, :size] += fit.laplacian(virtual * level * (1 - level))
        return fit.ground(information, tally.groups)

    def newton_step(estimates: Floats) -> tuple[Floats, float]:
        chances = chances_at(estimates)
        residuals = count * (battles.score - chances)
        gradient = np.r_[by_model(residuals), features @ residuals] - prior @ estimates
        gradient[:size] += (virtual * (0.5 - fit.win_chances(estimates[:size]))).sum(axis=1)
        step = fit.solve(information_at(estimates, chances), gradient)
        return step, fit.largest_margin(step[:size], played) + float(np.abs(step[size:]) @ extremes)

    estimates = fit.maximise(np.r_[fit.fit_strengths(tally), np.zeros(len(features))], newton_step)
    chances = chances_at(estimates)
    information = information_at(estimates, chances)
    weights = -information[:size, :size]
    np.fill_diagonal(weights, 0)
    guard = prior.copy()
    guard[:size, :size] = fit.guard_scatter(
        tally, weights, fit.win_chances(estimates[:size]), virtual
    )
    return fit.Fit(estimates, information, outer_sum(count * (battles.score - chances) ** 2), guard)
