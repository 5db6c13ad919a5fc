"""Reading the latest ratings."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.db.models import Count, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from arena.leaderboard.models import Snapshot, Standing
from arena.submissions.models import Submission
from ratings.formats.labels import fold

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
# Null for a model that is not running.
RUNNING_RANK_FIELDS = ("running_rank_best", "running_rank_worst")


def latest_snapshot(*, category: str = "", style_control: bool = False) -> Snapshot | None:
    return _newest_first(category, style_control).first()


def latest_snapshot_key() -> Subquery:
    """The plain view's, for use inside another query."""
    return Subquery(_newest_first("", False).values("pk")[:1])


def rank_shifts(snapshot_key: int | Subquery, path: str = "") -> dict[str, Coalesce]:
    """What a snapshot's own models add to each rank of a standing in its base.

    A base ranks the past models among themselves, so that a new vote rewrites none of them.
    `path` leads from the outer query's model to that standing.
    """
    in_group = Standing.objects.filter(snapshot=snapshot_key, group=OuterRef(f"{path}group"))
    rivals = in_group.exclude(snapshot=OuterRef(f"{path}snapshot")).values("snapshot")
    ahead = {
        "rank": Q(celo_rating__gt=OuterRef(f"{path}celo_rating")),
        "rank_best": Q(elo_lower__gt=OuterRef(f"{path}elo_upper")),
        "rank_worst": Q(elo_upper__gte=OuterRef(f"{path}elo_lower")),
    }
    return {
        name: Coalesce(rivals.filter(condition).annotate(count=Count("pk")).values("count"), 0)
        for name, condition in ahead.items()
    }


def standings_in(snapshot: Snapshot | None, keys: Sequence[int]) -> list[Standing]:
    """In the order of the submissions' primary keys given, less those with no battle."""
    if snapshot is None:
        return []
    stored = list(_stored(snapshot.pk, snapshot.base_id, keys).select_related("submission"))
    by_key = {each.submission_id: _ranked(each) for each in stored if not each.superseded}
    for each in stored:
        each.snapshot = snapshot
        if each.superseded and (standing := by_key.get(each.submission_id)):
            standing.opponents = bytes(each.opponents) + bytes(standing.opponents)
    return [by_key[key] for key in keys if key in by_key]


def standings_of(submissions: Iterable[Submission]) -> dict[int, dict[str, Any]]:
    """The leaderboard's fields for each submission, by its primary key, in one query."""
    keys = [submission.pk for submission in submissions]
    base_key = Subquery(_newest_first("", False).values("base")[:1])
    stored = _stored(latest_snapshot_key(), base_key, keys).filter(superseded=False)
    rated = {
        each.submission_id: {name: getattr(each, name) for name in STANDING_FIELDS}
        for each in map(_ranked, stored.defer("opponents"))
    }
    return {key: rated.get(key) or dict(UNRATED) for key in keys}


def _stored(
    snapshot_key: int | Subquery, base_key: int | Subquery | None, keys: Sequence[int]
) -> QuerySet[Standing]:
    rows = Standing.objects.filter(submission__in=keys)
    if base_key is None:
        return rows.filter(snapshot=snapshot_key)
    shifts = {f"{name}_shift": shift for name, shift in rank_shifts(snapshot_key).items()}
    return rows.filter(Q(snapshot=snapshot_key) | Q(snapshot=base_key)).annotate(**shifts)


def _ranked(standing: Standing) -> Standing:
    for name in ("rank", "rank_best", "rank_worst"):
        setattr(standing, name, getattr(standing, name) + getattr(standing, f"{name}_shift", 0))
    return standing


def _newest_first(category: str, style_control: bool) -> QuerySet[Snapshot]:
    view = Snapshot.objects.filter(category=fold(category), style_control=style_control, slice="")
    return view.filter(published=True).order_by("-pk")
