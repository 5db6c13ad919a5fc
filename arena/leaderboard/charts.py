"""Curves and scatter plots, drawn as SVG by `{% chart %}`.

Plotting libraries write style attributes, which the content security policy forbids, and fix the
size of the text to that of the picture. Here positions are percentages and colours are classes,
so a chart fits any width and follows the theme.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from arena.leaderboard.axes import Axis, Tick

NUM_COLOURS = 4
MAX_MARKS_ON_A_CURVE = 12
MAX_LABELS = 20
# In percent of a plot on a phone.
_LETTER_WIDTH, _LINE_HEIGHT = 2.2, 5.5


class Point(NamedTuple):
    x: float | datetime
    y: float
    low: float | None = None
    high: float | None = None
    label: str = ""

    @property
    def span(self) -> tuple[float, float]:
        return (
            self.y if self.low is None else self.low,
            self.y if self.high is None else self.high,
        )


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[Point]
    line: bool = True
    band: bool = True


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    may_be_logarithmic: bool = False

    @property
    def points(self) -> list[Point]:
        return [point for series in self.series for point in series.points]

    @property
    def has_intervals(self) -> bool:
        return any(point.low is not None for point in self.points)

    @property
    def has_labels(self) -> bool:
        return any(point.label for point in self.points)


class Mark(NamedTuple):
    x: str
    y: str
    whisker: tuple[str, str] | None
    label: str
    label_on_left: bool
    point: Point


class Shape(NamedTuple):
    name: str
    colour: int
    line: str
    band: str
    marks: list[Mark]


class Drawing(NamedTuple):
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    shapes: list[Shape]
    is_logarithmic: bool


def pareto_front(points: Sequence[Point], *, less_is_better: bool = False) -> list[Point]:
    """The points that no other matches on both axes and beats on one, from left to right.

    Higher is better, and so is further right, unless `less_is_better`.
    """
    highest_first = sorted(points, key=lambda point: point.y, reverse=True)
    front: list[Point] = []
    for point in sorted(highest_first, key=lambda point: point.x, reverse=not less_is_better):
        if not front or point.y > front[-1].y or point[:2] == front[-1][:2]:
            front.append(point)
    return front if less_is_better else front[::-1]


def pareto_series(points: Sequence[Point], *, less_is_better: bool = False) -> list[Series]:
    front = pareto_front(points, less_is_better=less_is_better)
    series = [Series("Pareto front", front, band=False)]
    if others := [point for point in points if point not in front]:
        series.append(Series("Beaten on both", others, line=False))
    return series


def draw(chart: Chart) -> Drawing | None:
    """None for a chart with no points."""
    points = chart.points
    if not points:
        return None
    across = Axis.around((p.x for p in points), may_be_logarithmic=chart.may_be_logarithmic)
    up = Axis.around((y for point in points for y in (point.y, *point.span)), upwards=True)
    labelled = sum(bool(point.label) for point in points) <= MAX_LABELS
    shapes = [
        _shape(series, place % NUM_COLOURS + 1, across, up, labelled=labelled)
        for place, series in enumerate(chart.series)
    ]
    _hide_crowded_labels(shapes)
    return Drawing(across.ticks(), up.ticks(at_most=7), shapes, across.is_logarithmic)


def _hide_crowded_labels(shapes: list[Shape]) -> None:
    """The earlier series keeps its label. Every name stays in its dot's title and in the table."""
    taken: list[tuple[float, float, float]] = []
    for shape in shapes:
        for place, mark in enumerate(shape.marks):
            width, y = _LETTER_WIDTH * min(len(mark.label), 24), float(mark.y)
            left = float(mark.x) - width * mark.label_on_left
            if any(
                abs(y - at) < _LINE_HEIGHT and left < end and start < left + width
                for start, end, at in taken
            ):
                shape.marks[place] = mark._replace(label="")
            elif mark.label:
                taken.append((left, left + width, y))


def _shape(series: Series, colour: int, across: Axis, up: Axis, *, labelled: bool) -> Shape:
    points = series.points
    is_curve = series.line and len(points) > 1

    def path(heights: list[float]) -> list[str]:
        pairs = zip(points, heights, strict=True)
        return [f"{across.percent(point.x)},{up.percent(y)}" for point, y in pairs]

    def mark(point: Point) -> Mark:
        low, high = point.span
        x = across.percent(point.x)
        whisker = (
            None
            if (is_curve and series.band) or low == high
            else (up.percent(low), up.percent(high))
        )
        label = point.label if labelled else ""
        return Mark(x, up.percent(point.y), whisker, label, float(x) > 50, point)

    if not is_curve:
        return Shape(series.name, colour, "", "", [mark(point) for point in points])
    lows, highs = ([point.span[end] for point in points] for end in (0, 1))
    marked = points if len(points) <= MAX_MARKS_ON_A_CURVE or not series.band else points[-1:]
    return Shape(
        series.name,
        colour,
        line=" ".join(path([point.y for point in points])),
        band=" ".join(path(highs) + path(lows)[::-1]) if series.band and lows != highs else "",
        marks=[mark(point) for point in marked],
    )
