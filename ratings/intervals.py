"""Sandwich covariances, plain and clustered by voter."""

import numpy as np
from scipy import sparse
from scipy.linalg import inv
from scipy.special import expit

from ratings.arrays import Flags, Floats, Integers
from ratings.battles import UNKNOWN_VOTER, Battles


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


def clustered_scatter(
    battles: Battles, estimates: Floats, features: Floats | None
) -> Floats | None:
    """G/(G-1) · Σ uu′ over G voters, or None for fewer than two.

    A vote by an unknown voter is a cluster of its own.
    """
    if battles.voter is None:
        return None
    size = len(battles.models)
    count = np.ones(len(battles)) if battles.count is None else battles.count
    margins = estimates.take(battles.a) - estimates.take(battles.b)
    if features is not None:
        margins += estimates[size:] @ features
    residuals = (battles.score - expit(margins)) * count
    unknown = np.flatnonzero(battles.voter == UNKNOWN_VOTER)
    num_clusters = count[unknown].sum()
    clusters = battles.voter.astype(np.intp)
    clusters[unknown] = len(battles.voters) + np.arange(len(unknown))
    # Such a row stands for `count` separate clusters, whose squares add.
    residuals[unknown] /= np.sqrt(count[unknown])
    num_known = np.count_nonzero(np.bincount(clusters)[: len(battles.voters)])
    num_clusters += num_known
    if num_clusters < 2 or not num_known:
        return None
    sums = _cluster_sums(battles, clusters, residuals, features)
    scatter = sums.T @ sums
    dense = scatter.toarray() if sparse.issparse(scatter) else scatter
    return dense * (num_clusters / (num_clusters - 1))


def _cluster_sums(
    battles: Battles, clusters: Integers, residuals: Floats, features: Floats | None
) -> Floats | sparse.csr_array:
    """Each cluster's u = Σ (y-p)·x, (clusters, estimates). Sparse if mostly zeros."""
    size, height = len(battles.models), int(clusters.max()) + 1
    styles = [] if features is None else [np.bincount(clusters, residuals * f) for f in features]
    if height * size > 16 * len(battles) + 100_000:
        a, b = (
            sparse.csr_array((residuals, (clusters, side)), shape=(height, size))
            for side in (battles.a, battles.b)
        )
        return sparse.hstack([a - b, *(sparse.csr_array(s[:, None]) for s in styles)], format="csr")
    starts = clusters * size
    sums = np.bincount(starts + battles.a, residuals, minlength=height * size)
    np.subtract.at(sums, starts + battles.b, residuals)
    matrix = sums.reshape(height, size)
    return np.column_stack([matrix, *styles]) if styles else matrix
