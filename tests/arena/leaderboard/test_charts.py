import re
from datetime import UTC, datetime, timedelta

from django.template import Context, Template
from hypothesis import given
from hypothesis import strategies as st

from arena.leaderboard.charts import Axis, Chart, Point, Series

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


def render(*points, line=True):
    chart = Chart("Title", "Across", "Up", [Series("Series", points, line=line)])
    return Template("{% load leaderboard %}{% chart it %}").render(Context({"it": chart}))


def labels(*values):
    return [tick.label for tick in Axis.around(values).ticks()]


def test_ticks_are_round_numbers():
    assert labels(912, 1187) == ["1000", "1100"]
    assert labels(0.11, 0.29) == ["0.15", "0.20", "0.25"]


def test_ticks_in_time_suit_the_span():
    assert labels(NOON, NOON + timedelta(minutes=40)) == ["12:00", "12:15", "12:30"]
    assert labels(NOON, NOON + timedelta(days=3)) == ["2 Mar", "3 Mar", "4 Mar"]


@given(st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=5))
def test_any_values_get_an_axis_with_distinct_labels(values):
    axis = Axis.around(values)
    found = [tick.label for tick in axis.ticks()]
    assert 1 <= len(found) == len(set(found)) <= 6
    assert all(0 < float(axis.percent(value)) < 100 for value in values)


def test_a_higher_value_is_drawn_higher_up():
    html = render(Point(0, 10), Point(1, 20))
    assert 'points="3.70,96.30 96.30,3.70"' in html


def test_a_curve_with_intervals_has_a_band_and_a_table():
    html = render(Point(NOON, 1000, 900, 1100), Point(NOON + timedelta(days=1), 1010, 980, 1040))
    assert "chart-band" in html
    assert re.findall("<td>(.*)</td>", html)[3:] == ["2 Mar 2026, 12:00:00", "1010", "980 to 1040"]


def test_a_lone_point_gets_a_whisker():
    assert "chart-whisker" in render(Point(NOON, 1000, 900, 1100))


def test_labels_stay_text_and_nothing_is_styled_inline():
    html = render(Point(1, 2, label="<b>bold</b>"), line=False)
    assert "&lt;b&gt;bold" in html
    assert not re.search("<b>|style=|<style", html)


def test_a_chart_with_no_points_draws_nothing():
    assert render().strip() == ""
