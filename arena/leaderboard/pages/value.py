"""Rating against cost, and against time."""

from collections.abc import Sequence
from typing import Any

from arena.leaderboard.charts import Chart, Point, pareto_series


def rating_against_cost(rows: Sequence[Any]) -> Chart | None:
    points = _points(rows, "cost_per_reply", scale=1000)
    return _chart("Rating against cost", "US dollars for 1,000 replies", points)


def rating_against_latency(rows: Sequence[Any]) -> Chart | None:
    points = _points(rows, "latency_p50")
    return _chart("Rating against time", "Seconds for the median reply", points)


def _points(rows: Sequence[Any], field: str, *, scale: float = 1) -> list[Point]:
    """Ratings compare only within a group that has met: here, the one with the most figures."""
    measured = [row for row in rows if row.num_battles and getattr(row, field) is not None]
    groups = [row.group for row in measured]
    shown = max(sorted(set(groups)), key=groups.count, default=None)
    return [
        Point(
            getattr(row, field) * scale,
            row.elo_rating,
            row.elo_lower,
            row.elo_upper,
            row.label,
        )
        for row in measured
        if row.group == shown
    ]


def _chart(title: str, x_label: str, points: list[Point]) -> Chart | None:
    series = pareto_series(points, less_is_better=True)
    return Chart(title, x_label, "Rating", series, may_be_logarithmic=True) if points else None
