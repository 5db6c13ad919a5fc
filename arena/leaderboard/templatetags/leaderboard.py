"""Charts, and the parts of the leaderboard that other pages show."""

import math
from datetime import datetime
from typing import Any

from django import template
from django.template.defaultfilters import date
from django.urls import NoReverseMatch, reverse
from django.utils.html import format_html
from django.utils.http import urlencode
from django.utils.text import Truncator
from scipy.special import expit

from arena.battles.moderation.disputes import open_disputes
from arena.leaderboard.board import Board
from arena.leaderboard.charts import Axis, Chart, draw
from arena.leaderboard.comparing import compare_on_board, last_version_before
from arena.leaderboard.compute.history import history_chart
from arena.leaderboard.models import Standing
from arena.leaderboard.pages.forms import chosen_filters
from arena.leaderboard.pages.matchups import most_played
from arena.leaderboard.retirement.risk import latest_risks, retirement_events
from arena.leaderboard.standings import latest_snapshot, standings_in
from arena.submissions.models import Submission
from ratings.compare import Comparison
from ratings.fitting.bradley_terry import ELO_PER_LOGIT

register = template.Library()

OPPONENTS_SHOWN = 15
NAME_CHARACTERS_SHOWN = 48


@register.inclusion_tag("leaderboard/_chart.html")
def chart(chart: Chart) -> dict[str, Any]:
    return {"chart": chart, "drawing": draw(chart)}


@register.inclusion_tag("leaderboard/model/_rating_summary.html")
def rating_summary(submission: Submission) -> dict[str, Any]:
    is_disputed = open_disputes().filter(submission=submission).exists()
    return {"standing": _standing(submission), "submission": submission, "is_disputed": is_disputed}


@register.inclusion_tag("leaderboard/model/_rating_history.html")
def rating_history(submission: Submission) -> dict[str, Any]:
    standing = _standing(submission)
    return {"history": standing and history_chart(standing)}


@register.inclusion_tag("leaderboard/model/_head_to_head.html")
def head_to_head(submission: Submission) -> dict[str, Any]:
    standing = _standing(submission)
    matchups, num_opponents = most_played(standing, OPPONENTS_SHOWN) if standing else ([], 0)
    return {"submission": submission, "matchups": matchups, "num_opponents": num_opponents}


@register.inclusion_tag("leaderboard/retirement/_retirement_evidence.html")
def retirement_evidence(submission: Submission) -> dict[str, Any]:
    return {
        "risk": latest_risks().filter(submission=submission).first(),
        "retirements": retirement_events().filter(submission=submission),
    }


@register.inclusion_tag("leaderboard/model/_version_comparison.html")
def version_comparison(submission: Submission) -> dict[str, Any]:
    if (previous := last_version_before(submission)) is None:
        return {}
    comparison = compare_on_board(Board(), submission.submission_id, previous.submission_id)
    return {"submission": submission, "previous": previous, "comparison": comparison}


@register.simple_tag
def lead(comparison: Comparison, a: str, b: str) -> dict[str, Any]:
    """A comparison that has a gap, from the leader's side."""
    gap, lower, upper = comparison.gap or 0, comparison.lower or 0, comparison.upper or 0
    if gap < 0:
        a, b, gap, lower, upper = b, a, -gap, -upper, -lower
    win_rate = float(expit(gap / ELO_PER_LOGIT))
    return {
        "leader": a,
        "other": b,
        "gap": gap,
        "lower": lower,
        "upper": upper,
        "win_rate": win_rate,
    }


@register.simple_tag
def model_name(submission: Submission) -> str:
    """How every page names a submission. Where markup cannot go, use its `label`."""
    qualifier = submission.qualifier
    return format_html(
        '<span class="model-name" title="{}"><bdi>{}</bdi>{}</span>',
        submission.label,
        Truncator(submission.display_name).chars(NAME_CHARACTERS_SHOWN)
        if qualifier
        else submission.display_name,
        qualifier and format_html(' <span class="model-qualifier">{}</span>', qualifier),
    )


@register.simple_tag
def model_link(submission: Submission) -> str:
    try:
        url = reverse("developers:submission", args=[submission.submission_id])
    except NoReverseMatch:  # An imported name can be anything.
        return model_name(submission)
    return format_html('<a class="model-link" href="{}">{}</a>', url, model_name(submission))


@register.inclusion_tag("leaderboard/model/_rating.html")
def rating(standing: Standing | dict[str, Any]) -> dict[str, Any]:
    """A rating never stands without its interval, and a thin one says so."""
    return {"standing": standing}


@register.simple_tag(takes_context=True)
def board_filters(context: template.Context) -> str:
    filters = chosen_filters(context["request"].GET)
    return f"?{urlencode(filters)}" if filters else ""


@register.simple_tag
def interval_bar(row: Standing, axis: Axis) -> str:
    """Only a picture: the figures stand beside it."""
    return format_html(
        '<svg class="interval{}" aria-hidden="true">'
        '<line x1="{}%" x2="{}%" y1="50%" y2="50%"/><circle cx="{}%" cy="50%" r="4"/></svg>',
        " provisional" if row.provisional else "",
        *map(axis.percent, (row.elo_lower, row.elo_upper, row.elo_rating)),
    )


@register.inclusion_tag("leaderboard/board/_sort_heading.html", takes_context=True)
def sort_heading(context: template.Context, label: str, first: str, css: str) -> dict[str, Any]:
    """`first` is the order that the first click gives, and a second click reverses it."""
    current, name = context["board"].sort, first.removeprefix("-")
    direction = {name: "ascending", f"-{name}": "descending"}.get(current)
    following = {"ascending": f"-{name}", "descending": name, None: first}[direction]
    heading = {"label": label, "css": css, "direction": direction, "following": following}
    return {"query": context["request"].GET, **heading}


@register.filter
def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.0%}"


@register.filter
def elo(rating: float | None) -> str:
    return "–" if rating is None else str(round(rating)).replace("-", "−")


@register.filter
def dollars(amount: float | None) -> str:
    """In cents, or to two significant figures where a reply costs less."""
    if amount is None:
        return "–"
    return f"${amount:,.{max(2, 1 - math.floor(math.log10(amount or 1)))}f}"


@register.filter
def seconds(duration: float | None) -> str:
    return "–" if duration is None else f"{duration:.{1 if duration >= 1 else 2}f} s"


@register.filter
def roughly(count: int) -> int:
    """To two significant figures."""
    return round(count, 2 - len(str(count)))


@register.filter
def figure(value: float | datetime) -> str:
    """A chart's value, at about the precision that a reader can use."""
    if isinstance(value, datetime):
        return date(value, "j M Y, H:i:s")
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _standing(submission: Submission) -> Standing | None:
    return next(iter(standings_in(latest_snapshot(), [submission.pk])), None)
