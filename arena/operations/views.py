"""The operators' own pages."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from arena.accounts.access import SignedInRequest, operator_required
from arena.battles.models import Dispute
from arena.battles.moderation.listings import list_disputes
from arena.core.audit import audit_entries
from arena.core.database import containing
from arena.core.errors import InvalidInput
from arena.core.policy import current_policy
from arena.core.web.polling import render_live
from arena.evaluations.running.plans import current_setup
from arena.leaderboard.charts import Chart, Point, Series
from arena.leaderboard.compute.recompute import request_rebuild
from arena.operations.deployments import list_deployments
from arena.operations.forms import PolicyForm, SearchForm, SubmissionFilterForm
from arena.operations.overview import (
    current_overview,
    risks_at_risk,
    short_of_sources,
    votes_by_hour,
)
from arena.operations.policy import change_policy, preview_policy
from arena.submissions.availability import battle_ready, healthy_submissions
from arena.submissions.lookup import submitted
from arena.submissions.models import ACTIVE, HELPER_TYPES, RUNNING, Status

ROWS_ON_THE_DASHBOARD = 10
ROWS_PER_PAGE = 50


@operator_required
@require_safe
def dashboard(request: SignedInRequest) -> HttpResponse:
    page = "operations/dashboard.html"
    return render_live(request, "operations/_dashboard.html", _dashboard_context(), page=page)


@operator_required
@require_safe
def submissions(request: SignedInRequest) -> HttpResponse:
    form = SubmissionFilterForm(request.GET)
    form.is_valid()
    rows = submitted().order_by("-pk")
    if status := form.cleaned_data.get("status"):
        rows = rows.filter(status=status)
    if search := form.cleaned_data.get("search"):
        fields = ("submission_id", "model_name", "model_repo", "developer_uid")
        rows = rows.filter(containing(search, fields))
    page = Paginator(rows, ROWS_PER_PAGE).get_page(request.GET.get("page"))
    return render(request, "operations/submissions.html", {"form": form, "page": page})


@operator_required
@require_http_methods(["GET", "HEAD", "POST"])
def policy(request: SignedInRequest) -> HttpResponse:
    form = PolicyForm(request.POST if request.method == "POST" else None, instance=current_policy())
    preview = None
    if form.is_valid():
        try:
            if "preview" not in request.POST:
                change_policy(form.edits(), actor=request.user)
                messages.success(request, "The policy is saved, and applies at once.")
                return redirect("operations:policy")
            preview = preview_policy(form.edits())
        except InvalidInput as refusal:
            form.add_error(None, refusal.faults)
    is_unsaved = preview is not None and bool(form.edits())
    context = {"form": form, "preview": preview or preview_policy({}), "is_unsaved": is_unsaved}
    return render(request, "operations/policy.html", context)


@operator_required
@require_POST
def recompute(request: SignedInRequest) -> HttpResponse:
    request_rebuild(actor=request.user)
    messages.success(request, "The ratings will be computed again from every vote.")
    return redirect("operations:policy")


@operator_required
@require_safe
def audit_log(request: SignedInRequest) -> HttpResponse:
    form = SearchForm(request.GET)
    entries = audit_entries(form.cleaned_data["search"] if form.is_valid() else "")
    page = Paginator(entries, ROWS_PER_PAGE).get_page(request.GET.get("page"))
    return render(request, "operations/audit.html", {"form": form, "page": page})


def _dashboard_context() -> dict[str, Any]:
    hours = [Point(end, count) for end, count in votes_by_hour()]
    chart = Chart("The last 24 hours", "Hour ending (UTC)", "Votes", [Series("Votes", hours)])
    running = submitted().filter(status__in=RUNNING).order_by("pk")
    chat_models = healthy_submissions().exclude(submission_type__in=HELPER_TYPES)
    setup = current_setup()
    scorers = (setup.judge and setup.judge.submission, setup.baseline, setup.safety_model)
    return {
        "num_held": chat_models.filter(benched_at=None).exclude(pk__in=battle_ready()).count(),
        "stopped_scorers": [each for each in scorers if each and each.status not in ACTIVE],
        "disputes": list_disputes(state=Dispute.State.OPEN)[:ROWS_ON_THE_DASHBOARD],
        "short_of_sources": short_of_sources()[:ROWS_ON_THE_DASHBOARD],
        "min_voters": current_policy().min_voters,
        "overview": current_overview(),
        "deployments": list_deployments(),
        "chart": chart if any(point.y for point in hours) else None,
        "sitting_out": running.exclude(pk__in=healthy_submissions())[:ROWS_ON_THE_DASHBOARD],
        "pending": submitted().filter(status=Status.PENDING).order_by("pk")[:ROWS_ON_THE_DASHBOARD],
        "failed": submitted().filter(status=Status.FAILED).order_by("-pk")[:ROWS_ON_THE_DASHBOARD],
        "at_risk": risks_at_risk()[:ROWS_ON_THE_DASHBOARD],
    }
