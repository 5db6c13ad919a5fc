from typing import Any

from django import template

from arena.evaluations.models import Kind
from arena.evaluations.pages.board import latency_curve
from arena.evaluations.scorecards import scorecards
from arena.submissions.models import Submission

register = template.Library()


@register.inclusion_tag("evaluations/_summary.html")
def evaluation_summary(submission: Submission) -> dict[str, Any]:
    [card] = scorecards([submission])
    return {"card": card, "curve": latency_curve(card.scores[Kind.PROFILE].run)}


@register.filter
def kind_label(kind: str) -> str:
    return str(Kind(kind).label)


@register.filter
def share(value: float | None) -> str:
    return "–" if value is None else f"{value:.1%}"
