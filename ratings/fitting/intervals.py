"""Sandwich covariances, plain and clustered by voter or by prompt."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import inv
from scipy.special import expit, stdtrit

from ratings.arrays import Flags, Floats, Integers
from ratings.battles import Battles
from ratings.fitting.parallel import blocks, run_all
from ratings.table import Z_95

MAX_STRETCH = 6.0
MAX_LABELS_PER_ROW = 4  # Sparser labels, such as hashes, are numbered afresh.
DRIFT_IN_VARIANCE = 2.0
MAX_DOUBLE_CELLS = 4_000_000  # Beyond this, single precision halves the time and memory.


class Clusters(NamedTuple):
    """`scatter` is G/(G-1) · Σ uu′ over G clusters, and `stretch` the allowance for a small G."""

    scatter: Floats
    stretch: float
    share_alone: float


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


def invert(information: Floats) -> Floats:
    return inv(information, assume_a="pos", check_finite=False)


def has_drifted(information: Floats, inverse: Floats, reference: Flags, past: Flags) -> bool:
    """Whether the `past` models form a chain, in which distance decides a model's error.

    A model's variance against its own opponents is 1 / H. Against the mean of `reference` it is
    about the same where all have met, and grows with every link where they came one by one.
    """
    size = len(reference)
    weights = reference / reference.sum()
    to_mean = inverse[:size, :size] @ weights
    variances = inverse.diagonal()[:size] - 2 * to_mean + weights @ to_mean
    return bool(np.median((variances * information.diagonal()[:size])[past]) > DRIFT_IN_VARIANCE)


def clustered_scatters(
    battles: Battles, estimates: Floats, plain: Floats
) -> tuple[Floats | None, Floats | None]:
    """The scatter with votes clustered by voter, and by prompt. None where it adds nothing."""
    if not len(battles) or (battles.voter is None and battles.prompt is None):
        return None, None
    style = battles.style if len(estimates) > len(battles.models) else None
    residuals = _residuals(battles, estimates, style)

    jobs = [
        partial(_cluster, battles, labels, residuals, style)
        for labels in (battles.voter, battles.prompt)
    ]
    voters, prompts = run_all(jobs, rows=len(battles))
    by_voter = by_prompt = None
    if voters is not None:
        # Only the excess is stretched, so that a few voters without tastes lose nothing.
        by_voter = plain + voters.stretch * (voters.scatter - plain)
    if prompts is not None and prompts.share_alone < 1:
        # Student's quantile applies in full, but for the votes that have a prompt to themselves.
        alone = (prompts.stretch - 1) * prompts.share_alone
        by_prompt = prompts.stretch * prompts.scatter - alone * plain
    return by_voter, by_prompt


def _cluster(
    battles: Battles, labels: Integers | None, residuals: Floats, style: Floats | None
) -> Clusters | None:
    """None without a label, or with one cluster. A vote with no label is a cluster of its own."""
    if labels is None or labels.max() < 0:
        return None
    unknown = np.flatnonzero(labels < 0)
    if labels.max() > MAX_LABELS_PER_ROW * len(labels):
        labels = np.unique(labels, return_inverse=True)[1]
    named = int(labels.max()) + 1
    clusters = labels.astype(np.intp)
    clusters[unknown] = named + np.arange(len(unknown))
    votes = np.bincount(clusters, battles.count)
    num_clusters = np.count_nonzero(votes[:named]) + votes[named:].sum()
    if num_clusters < 2:
        return None
    if battles.count is not None:
        # Such a row stands for several separate clusters, whose squares add.
        residuals = residuals.copy()
        residuals[unknown] /= np.sqrt(battles.count[unknown])
    sums = _cluster_sums(battles, clusters, residuals, style)
    scatter = sums.T @ sums
    dense = scatter.astype(float) if isinstance(scatter, np.ndarray) else scatter.toarray()
    correction = num_clusters / (num_clusters - 1)
    held = votes if battles.weight is None else np.bincount(clusters, battles.mass())
    stretch = max(few_clusters_factor(held[:named], held[named:].sum()) / correction, 1)
    alone = np.count_nonzero(votes[:named] == 1) + votes[named:].sum()
    return Clusters(correction * dense, stretch, float(alone / votes.sum()))


def few_clusters_factor(votes_cast: Floats | Integers, anonymous: float) -> float:
    """How much too small the variance due to tastes comes out when a few clusters dominate.

    The fit leans towards large clusters, which shrinks their residuals, and a variance estimated
    from a few of them calls for Student's quantile, with Satterthwaite's degrees of freedom.
    """
    total = votes_cast.sum() + anonymous
    shares = votes_cast / total
    squared = shares * shares
    squares = squared.sum() + anonymous / total**2
    cubes = squared @ shares + anonymous / total**3
    fourths = squared @ squared + anonymous / total**4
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
    sums = np.zeros(height * size, np.float32 if height * size > MAX_DOUBLE_CELLS else np.float64)
    residuals = residuals.astype(sums.dtype, copy=False)
    for rows in blocks(len(battles)):
        starts = clusters[rows] * size
        np.add.at(sums, starts + battles.a[rows], residuals[rows])
        np.subtract.at(sums, starts + battles.b[rows], residuals[rows])
    matrix = sums.reshape(height, size)
    return np.column_stack([matrix, *styles]) if styles else matrix
