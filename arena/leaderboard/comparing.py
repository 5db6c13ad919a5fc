"""Whether one model on the board is better than another."""

import threading
from datetime import datetime
from functools import lru_cache

from arena.core.rate_limits import enforce_rate_limit
from arena.leaderboard.board import Board
from arena.leaderboard.compute import bases
from arena.leaderboard.compute.inputs import current_inputs
from arena.leaderboard.compute.variant import Variant
from arena.leaderboard.slices.selection import Slice
from arena.leaderboard.vote_cache.loading import load_vote_cache
from arena.submissions.models import Submission
from ratings import Battles, Table, rate
from ratings.compare import DEFAULT_MARGIN, Comparison, Sample, compare, samples_of

FITS_CACHED = 8
FILTERED_RATE = "120/minute"
Fitted = tuple[Table, dict[str, Sample]]

# Callers who poll together wait for one fit.
_fitting = threading.Lock()


def compare_on_board(board: Board, a: str, b: str, *, margin: float = DEFAULT_MARGIN) -> Comparison:
    """By submission ids. A snapshot holds no covariances, so each is fitted once more here."""
    table, samples = _fit_for(board, a, b)
    sample = Sample.smaller(samples.get(a), samples.get(b))
    return compare(table, a, b, margin=margin, sample=sample)


def last_version_before(submission: Submission) -> Submission | None:
    """The one that it was made from, or its owner's latest of its name. It must have battled."""
    if submission.previous and submission.previous.activated_at:
        return submission.previous
    earlier = Submission.objects.filter(
        name=submission.name, owner=submission.owner_id, pk__lt=submission.pk
    )
    return earlier.exclude(activated_at=None).order_by("-pk").first()


def _fit_for(board: Board, a: str, b: str) -> Fitted:
    if (snapshot := board.snapshot) is None:
        return rate(Battles.from_columns([], [], [])), {}
    if snapshot.slice:
        enforce_rate_limit("filtered comparisons", board.asker, FILTERED_RATE)
    view = board.slice, board.style_control
    with _fitting:
        if snapshot.base is None:
            return _full_fit(*view, snapshot.pk, snapshot.created_at)
        variant = Variant(snapshot.category, snapshot.style_control)
        quick = _quick_fit(variant, snapshot.pk, snapshot.created_at)
        if quick and a in quick[0] and b in quick[0]:
            return quick
        # In a long history, a past model is compared as of the latest full fit.
        return _full_fit(*view, snapshot.base.pk, snapshot.base.created_at)


@lru_cache(maxsize=FITS_CACHED)
def _full_fit(chosen: Slice, style_control: bool, key: int, created_at: datetime) -> Fitted:
    """The key and the time only say when to fit again."""
    votes = chosen.of_cache(load_vote_cache())
    battles = votes.battles(with_style=style_control and bool(votes.totals().styled))
    return current_inputs().rate(battles), samples_of(battles)


@lru_cache(maxsize=FITS_CACHED)
def _quick_fit(variant: Variant, key: int, created_at: datetime) -> Fitted | None:
    vote_cache = load_vote_cache()
    if not (update := bases.update_of(variant, vote_cache, current_inputs())):
        return None
    battles = variant.battles(vote_cache.involving(update.keys.values()), with_style=False)
    return update.fit.table, samples_of(battles)
