import pytest
from hypothesis import given
from hypothesis import strategies as st

from arena.battles.models import Reply
from arena.leaderboard import reply_figures
from arena.leaderboard.axes import Axis
from arena.leaderboard.charts import Chart, Point, draw, pareto_front, pareto_series
from arena.leaderboard.compute.recompute import recompute_ratings
from arena.leaderboard.reply_figures import refresh_reply_figures
from arena.submissions.intake.editing import edit_submission
from tests.arena.battles.factories import make_vote
from tests.arena.submissions.factories import make_submission
from tests.arena.submissions.harness import fresh


@pytest.fixture
def pair(db):
    return make_submission("cheap"), make_submission("dear")


def reply(submission, cost=None, seconds=1, finish_reason="stop", **columns):
    columns |= {"cost_usd": cost, "total_seconds": seconds, "finish_reason": finish_reason}
    Reply.objects.create(submission=submission, side="a", **columns)


def test_the_api_gives_the_mean_cost_the_median_time_and_the_share_cut(api, pair):
    for figures in [(0.01, 1), (0.02, 2), (0.06, 30, "length"), (None, 3)]:
        reply(pair[0], *figures)
    make_vote(*pair)
    refresh_reply_figures()
    rows = api().get("/api/v1/leaderboard/?sort=cost_per_reply").json()["results"]
    figures = [[row["cost_per_reply"], row["latency_p50"], row["cut_rate"]] for row in rows]
    assert figures == [[pytest.approx(0.03), 2.5, 0.25], [None, None, None]]


def test_only_the_latest_replies_count(pair, monkeypatch):
    monkeypatch.setattr(reply_figures, "LATEST_REPLIES", 2)
    for cost in (9, 1, 2):
        reply(pair[0], cost)
    make_vote(*pair)
    refresh_reply_figures()
    assert fresh(pair[0]).cost_per_reply == 1.5


def test_figures_do_not_betray_a_battle_before_its_vote(pair):
    reply(pair[0], 1)
    refresh_reply_figures()
    assert fresh(pair[0]).cost_per_reply is None
    make_vote(*pair)
    refresh_reply_figures()
    reply(pair[0], 3)
    refresh_reply_figures()
    assert fresh(pair[0]).cost_per_reply == 1
    make_vote(*pair)
    refresh_reply_figures()
    assert fresh(pair[0]).cost_per_reply == 2


def test_a_later_price_counts_for_earlier_replies(pair):
    reply(pair[0], input_tokens=1000, output_tokens=500)
    make_vote(*pair)
    refresh_reply_figures()
    edit_submission(pair[0], {"price": {"input": 2, "output": 8}}, actor=None)
    refresh_reply_figures()
    assert fresh(pair[0]).cost_per_reply == 0.006


def test_with_nothing_new_no_reply_is_read(pair, django_assert_num_queries):
    reply(pair[0])
    make_vote(*pair)
    refresh_reply_figures()
    with django_assert_num_queries(3):
        refresh_reply_figures()


def test_a_model_that_is_dearer_and_worse_is_off_the_front(client, pair):
    reply(pair[0], 0.0004)
    reply(pair[1], 0.05)
    make_vote(*pair)
    recompute_ratings()
    refresh_reply_figures()
    page = client.get("/leaderboard/cost/")
    shown = {each.name: [p.label for p in each.points] for each in page.context["cost"].series}
    assert shown == {"Pareto front": ["cheap_v1"], "Beaten on both": ["dear_v1"]}
    assert "$0.00040" in client.get("/leaderboard/").text


@given(
    st.lists(st.builds(Point, st.integers(0, 5), st.integers(0, 5), *[st.none()] * 2), max_size=12)
)
def test_the_front_is_what_nothing_beats(points):
    def is_beaten(point):
        return any(p.x <= point.x and p.y >= point.y and p[:2] != point[:2] for p in points)

    unbeaten = sorted(point[:2] for point in points if not is_beaten(point))
    assert [point[:2] for point in pareto_front(points, less_is_better=True)] == unbeaten


def test_costs_far_apart_get_a_log_axis_unless_one_is_free():
    axis = Axis.around([0.01, 100], may_be_logarithmic=True)
    assert axis.percent(1) == "50.00"
    assert [tick.label for tick in axis.ticks()] == ["0.01", "0.1", "1", "10", "100"]
    assert Axis.around([0, 100], may_be_logarithmic=True).percent(50) == "50.00"


def test_of_two_labels_that_would_overlap_the_fronts_is_shown():
    points = [Point(1, 1000, label="best"), Point(1.1, 999, label="near"), Point(9, 0, label="far")]
    drawing = draw(Chart("", "", "", pareto_series(points, less_is_better=True)))
    assert [mark.label for shape in drawing.shapes for mark in shape.marks] == ["best", "", "far"]
