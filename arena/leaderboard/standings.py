"""Reading the latest ratings."""

from collections.abc import Iterable
from typing import Any

from django.db.models import QuerySet, Subquery

from arena.leaderboard.models import Snapshot, Standing
from arena.submissions.models import Submission

UNRATED: dict[str, Any] = {
    "rank": None,
    "rank_best": None,
    "rank_worst": None,
    "elo_rating": None,
    "elo_lower": None,
    "elo_upper": None,
    "celo_rating": None,
    "provisional": True,
    "num_battles": 0,
    "num_wins": 0,
    "num_ties": 0,
    "num_losses": 0,
    "win_ratio": None,
    "group": None,
}
STANDING_FIELDS = tuple(UNRATED)


def latest_snapshot(*, category: str = "", style_control: bool = False) -> Snapshot | None:
    return _newest_first(category, style_control).first()


def latest_snapshot_key() -> Subquery:
    """The plain view's, for use inside another query."""
    return Subquery(_newest_first("", False).values("pk")[:1])


def latest_standings() -> QuerySet[Standing]:
    return Standing.objects.filter(snapshot=latest_snapshot_key())


def standings_of(submissions: Iterable[Submission]) -> dict[int, dict[str, Any]]:
    """The leaderboard's fields for each submission, by its primary key, in one query."""
    keys = [submission.pk for submission in submissions]
    rows = latest_standings().filter(submission__in=keys).values("submission", *STANDING_FIELDS)
    rated = {row.pop("submission"): row for row in map(dict[str, Any], rows)}
    return {key: rated.get(key) or dict(UNRATED) for key in keys}


def _newest_first(category: str, style_control: bool) -> QuerySet[Snapshot]:
    view = Snapshot.objects.filter(category=category, style_control=style_control, published=True)
    return view.order_by("-pk")
