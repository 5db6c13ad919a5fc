"""The operators' pages of disputes."""

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from arena.accounts.access import SignedInRequest, operator_required
from arena.battles.moderation.actions import DISPUTE_ACTIONS
from arena.battles.moderation.evidence import evidence_of
from arena.battles.moderation.listings import list_disputes
from arena.battles.moderation.views import perform
from arena.core.web.responses import redirect_back
from arena.leaderboard.charts import Chart, Point, Series

ROWS_PER_PAGE = 50


@operator_required
@require_safe
def disputes(request: SignedInRequest) -> HttpResponse:
    page = Paginator(list_disputes(), ROWS_PER_PAGE).get_page(request.GET.get("page"))
    return render(request, "moderation/disputes.html", {"page": page})


@operator_required
@require_safe
def dispute(request: SignedInRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(list_disputes(), pk=pk)
    evidence = evidence_of(found)
    series = [
        Series(period.name, [Point(at, round(100 * score)) for at, score in period.curve])
        for period in evidence.periods
        if period.curve
    ]
    chart = Chart("Its score, in runs of votes", "Time (UTC)", "Score (%)", series)
    context = {"dispute": found, "evidence": evidence, "chart": chart}
    return render(request, "moderation/dispute.html", context)


@operator_required
@require_POST
def change_dispute(request: SignedInRequest, pk: int) -> HttpResponse:
    perform(request, get_object_or_404(list_disputes(), pk=pk), DISPUTE_ACTIONS)
    return redirect_back(request, reverse("operations:dispute", args=[pk]))
