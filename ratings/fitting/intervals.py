"""Sandwich covariances, plain and clustered by voter."""

import numpy as np
from scipy import sparse
from scipy.linalg import inv
from scipy.special import expit, stdtrit

from ratings.arrays import Flags, Floats, Integers
from ratings.battles import UNKNOWN_VOTER, Battles
from ratings.fitting.parallel import blocks
from ratings.table import Z_95

MAX_STRETCH = 6.0


def centre(values: Floats, groups: Integers, reference: Flags) -> Floats:
    """Subtracts from each model's row the mean row of its group's reference models, in place."""
    for group in range(groups.max() + 1):
        members = groups == group
        weights = members & reference
        mean = (weights / weights.sum()) @ values
        if members.all():
            values -= mean
        else:
            values[members] -= mean
    return values


def influence(information: Floats, groups: Integers, reference: Flags) -> Floats:
    """P, (models, estimates): how each centred strength moves with the gradient."""
    inverse = inv(information, assume_a="pos", check_finite=False)
    return centre(inverse[: len(groups)], groups, reference)


def clustered_scatter(battles: Battles, estimates: Floats, plain: Floats) -> Floats | None:
    """G/(G-1) · Σ uu′ over G voters, or None where that adds nothing to the plain scatter.

    A vote by an unknown voter is a cluster of its own. The difference from the `plain` scatter
    is stretched by `few_voters_factor`.
    """
    if battles.voter is None:
        return None
    size = len(battles.models)
    style = battles.style if len(estimates) > size else None
    residuals = _residuals(battles, estimates, style)
    unknown = np.flatnonzero(battles.voter == UNKNOWN_VOTER)
    repeats = np.ones(len(unknown)) if battles.count is None else battles.count[unknown]
    # Such a row stands for several separate clusters, whose squares add.
    residuals[unknown] /= np.sqrt(repeats)
    clusters = battles.voter.astype(np.intp)
    clusters[unknown] = len(battles.voters) + np.arange(len(unknown))
    votes_cast = np.bincount(clusters, battles.count)[: len(battles.voters)]
    num_known = np.count_nonzero(votes_cast)
    num_clusters = num_known + repeats.sum()
    if num_clusters < 2 or not num_known:
        return None
    sums = _cluster_sums(battles, clusters, residuals, style)
    scatter = sums.T @ sums
    dense = scatter if isinstance(scatter, np.ndarray) else scatter.toarray()
    correction = num_clusters / (num_clusters - 1)
    held = np.bincount(clusters, battles.mass())
    few = few_voters_factor(held[: len(battles.voters)], held[len(battles.voters) :].sum())
    stretch = max(few / correction, 1)
    return plain + stretch * (correction * dense - plain)


def few_voters_factor(votes_cast: Floats | Integers, anonymous: float) -> float:
    """How much too small the variance due to tastes comes out when a few voters dominate.

    The fit leans towards heavy voters, which shrinks their residuals, and a variance estimated
    from a few of them calls for Student's quantile, with Satterthwaite's degrees of freedom.
    """
    total = votes_cast.sum() + anonymous
    shares = votes_cast / total
    squares, cubes, fourths = ((shares**n).sum() + anonymous / total**n for n in (2, 3, 4))
    seen = 1 - 2 * cubes / squares + squares
    widening = (stdtrit(max(squares**2 / fourths - 1, 1), 0.975) / Z_95) ** 2
    return float(widening / max(seen, widening / MAX_STRETCH))


def _residuals(battles: Battles, estimates: Floats, style: Floats | None) -> Floats:
    residuals = np.empty(len(battles))
    for rows in blocks(len(battles)):
        margins = estimates.take(battles.a[rows]) - estimates.take(battles.b[rows])
        if style is not None:
            margins += style[rows] @ estimates[len(battles.models) :]
        residuals[rows] = battles.score[rows] - expit(margins)
    return residuals if (mass := battles.mass()) is None else residuals * mass


def _cluster_sums(
    battles: Battles, clusters: Integers, residuals: Floats, style: Floats | None
) -> Floats | sparse.csr_array:
    """Each cluster's u = Σ (y-p)·x, (clusters, estimates). Sparse if mostly zeros."""
    size, height = len(battles.models), int(clusters.max()) + 1
    styles = [] if style is None else [np.bincount(clusters, residuals * each) for each in style.T]
    if height * size > 16 * len(battles) + 100_000:
        a, b = (
            sparse.csr_array((residuals, (clusters, side)), shape=(height, size))
            for side in (battles.a, battles.b)
        )
        return sparse.hstack([a - b, *(sparse.csr_array(s[:, None]) for s in styles)], format="csr")
    sums = np.zeros(height * size)
    for rows in blocks(len(battles)):
        starts = clusters[rows] * size
        np.add.at(sums, starts + battles.a[rows], residuals[rows])
        np.subtract.at(sums, starts + battles.b[rows], residuals[rows])
    matrix = sums.reshape(height, size)
    return np.column_stack([matrix, *styles]) if styles else matrix
