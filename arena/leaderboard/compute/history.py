"""Rating history. It takes a point only when a rating has really moved, so it can be kept."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from django.db.models import Max

from arena.leaderboard.charts import Chart, Point, Series
from arena.leaderboard.compute.snapshots import insert_in_batches
from arena.leaderboard.models import RatingPoint, Standing
from ratings import Row

GROWTH_IN_BATTLES = 0.05
SHARE_OF_THE_INTERVAL = 0.15
MOST_POINTS_DRAWN = 200


def record_history(rows: Sequence[Row], keys: Mapping[str, int], at: datetime) -> None:
    theirs = RatingPoint.objects.filter(submission__in=[keys[row.model] for row in rows])
    newest = theirs.values("submission").annotate(newest=Max("pk")).values("newest")
    last = {point.submission_id: point for point in RatingPoint.objects.filter(pk__in=newest)}
    points = [
        RatingPoint(
            submission_id=keys[row.model],
            created_at=at,
            elo_rating=row.elo_rating,
            elo_lower=row.elo_lower,
            elo_upper=row.elo_upper,
            num_battles=row.num_battles,
        )
        for row in rows
        if keys[row.model] not in last or _has_moved(row, last[keys[row.model]])
    ]
    insert_in_batches(points)


def history_chart(*standings: Standing) -> Chart:
    series = [Series(each.submission.label, _points(each)) for each in standings]
    return Chart("Rating over time, with its 95% interval", "Time (UTC)", "Rating", series)


def _has_moved(row: Row, last: RatingPoint) -> bool:
    moved = max(abs(row.elo_lower - last.elo_lower), abs(row.elo_upper - last.elo_upper))
    has_grown = abs(row.num_battles - last.num_battles) >= GROWTH_IN_BATTLES * last.num_battles
    return has_grown or moved > SHARE_OF_THE_INTERVAL * (row.elo_upper - row.elo_lower)


def _points(standing: Standing) -> list[Point]:
    """Always ends with the rating as it stands."""
    now = standing.snapshot.created_at
    earlier = RatingPoint.objects.filter(submission=standing.submission_id, created_at__lt=now)
    rows = earlier.order_by("pk").values_list("created_at", "elo_rating", "elo_lower", "elo_upper")
    points = [Point(*row) for row in rows]
    current = Point(now, standing.elo_rating, standing.elo_lower, standing.elo_upper)
    return [*points[:: len(points) // MOST_POINTS_DRAWN + 1], current]
