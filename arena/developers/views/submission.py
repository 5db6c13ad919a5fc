"""The page of one submission."""

from collections.abc import Callable
from typing import Any, NamedTuple

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.views import redirect_to_login
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseClientRefresh

from arena.accounts.access import SignedInRequest, is_operator
from arena.core.errors import Conflict, Forbidden, InvalidInput
from arena.core.policy import current_policy
from arena.core.web.polling import render_live, version_of
from arena.core.web.responses import redirect_back
from arena.developers import facts, results
from arena.developers.actions import offered_actions
from arena.developers.progress import current_steps, earlier_runs, is_under_way
from arena.developers.versions import namesakes_of, versions_of
from arena.developers.views.playground import PlaygroundForm
from arena.developers.wording import stop_of
from arena.gateway.feedback import comments_on, thumbs_of
from arena.gateway.keys import approved_submissions
from arena.leaderboard.standings import standings_of
from arena.submissions.availability import healthy_submissions
from arena.submissions.lifecycle.actions import ACTIONS, MAX_REASON_LENGTH
from arena.submissions.lookup import find_submission, may_manage
from arena.submissions.models import Status, Submission

Context = dict[str, Any]
BATTLES_PER_PAGE = 10
COMMENTS_PER_PAGE = 50


def _overview(request: HttpRequest, submission: Submission) -> Context:
    return {}


def _details(request: HttpRequest, submission: Submission) -> Context:
    sections = facts.recipe_facts(submission) | {
        "Identity": facts.identity_facts(submission),
        "Measured": facts.measured_facts(submission),
        "Leaderboard": facts.as_text(standings_of([submission])[submission.pk]),
    }
    percentiles = (submission.stress_check or {}).get("percentiles") or {}
    # PostgreSQL does not keep the order of a JSON object's keys.
    ordered = sorted(percentiles.items(), key=lambda item: (len(item[0]), item[0]))
    return {"sections": sections, "percentiles": ordered}


def _versions(request: HttpRequest, submission: Submission) -> Context:
    return {"versions": versions_of(submission), "namesakes": namesakes_of(submission)}


def _pipeline(request: HttpRequest, submission: Submission) -> Context:
    changes = submission.status_changes.order_by("-id")[:100]
    return {"earlier_runs": earlier_runs(submission), "changes": changes}


def _playground(request: HttpRequest, submission: Submission) -> Context:
    return {"form": PlaygroundForm()}


def _battles(request: HttpRequest, submission: Submission) -> Context:
    only = request.GET.get("only", "")
    votes = results.revealed_votes(submission, only)
    page = Paginator(votes, BATTLES_PER_PAGE).get_page(request.GET.get("page"))
    may_read = is_operator(request.user) or current_policy().owners_read_product_text
    rows = [results.result_of(vote, submission, with_product_text=may_read) for vote in page]
    return {"page": page, "results": rows, "filters": results.FILTERS, "only": only}


def _feedback(request: HttpRequest, submission: Submission) -> Context:
    page = Paginator(comments_on(submission), COMMENTS_PER_PAGE).get_page(request.GET.get("page"))
    is_approved = approved_submissions().filter(pk=submission.pk).exists()
    return {"page": page, "thumbs": thumbs_of(submission), "is_approved": is_approved}


class Tab(NamedTuple):
    context: Callable[[HttpRequest, Submission], Context]
    is_private: bool = False
    needs_replies: bool = False


_TABS = {
    "overview": Tab(_overview),
    "playground": Tab(_playground, is_private=True, needs_replies=True),
    "battles": Tab(_battles, is_private=True, needs_replies=True),
    "feedback": Tab(_feedback, is_private=True, needs_replies=True),
    "details": Tab(_details),
    "pipeline": Tab(_pipeline, is_private=True),
    "versions": Tab(_versions),
}


@require_safe
def submission_page(request: HttpRequest, submission_id: str) -> HttpResponse:
    submission = get_object_or_404(Submission, submission_id=submission_id)
    if submission.status == Status.EXTERNAL:
        return render(request, "developers/imported.html", {"submission": submission})
    is_manager = may_manage(request.user, submission)
    tabs = {k: tab for k, tab in _TABS.items() if not (tab.needs_replies and submission.is_helper)}
    name = request.GET.get("tab", "overview")
    if name not in tabs:
        raise Http404
    if tabs[name].is_private and not is_manager:
        if not request.user.is_authenticated:
            return redirect_to_login(request.get_full_path())
        raise Forbidden("Only its owner or an operator can see this.")
    progress = _progress(request, submission)
    context = {
        **progress,
        "version": version_of(request, "developers/submission/_progress.html", progress),
        **tabs[name].context(request, submission),
        "tab": name,
        "tab_template": f"developers/submission/_{name}.html",
        "tabs": [key for key, tab in tabs.items() if is_manager or not tab.is_private],
        "actions": offered_actions(submission, request.user),
        "stop": stop_of(submission),
        "max_reason_length": MAX_REASON_LENGTH,
        "is_healthy": healthy_submissions().filter(pk=submission.pk).exists(),
    }
    return render(request, "developers/submission/submission.html", context)


@require_safe
def live_progress(request: HttpRequest, submission_id: str) -> HttpResponse:
    submission = find_submission(submission_id)
    if not is_under_way(submission):
        return HttpResponseClientRefresh()
    return render_live(
        request, "developers/submission/_progress.html", _progress(request, submission)
    )


@login_required
@require_POST
def act(request: SignedInRequest, submission_id: str) -> HttpResponse:
    submission = find_submission(submission_id)
    if (action := ACTIONS.get(request.POST.get("action", ""))) is None:
        raise InvalidInput({"action": f"Use one of {', '.join(ACTIONS)}."})
    try:
        action(submission, actor=request.user, reason=request.POST.get("reason", "").strip())
    except Conflict as refusal:
        messages.error(request, str(refusal))
    return redirect_back(request, reverse("developers:submission", args=[submission_id]))


def _progress(request: HttpRequest, submission: Submission) -> Context:
    is_manager = may_manage(request.user, submission)
    return {
        "submission": submission,
        "is_manager": is_manager,
        "is_under_way": is_under_way(submission),
        "steps": current_steps(submission) if is_manager else [],
    }
