"""The submit form, for a new submission or for the next version of one."""

from typing import Any

from django.contrib.auth.decorators import login_required
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST
from django_htmx.http import HttpResponseClientRedirect

from arena.accounts.access import SignedInRequest
from arena.accounts.models import User
from arena.core.errors import InvalidInput, Refusal
from arena.developers.form.editing import SubmissionEditForm
from arena.developers.form.prefill import template_values
from arena.developers.form.preview import preview_draft
from arena.developers.form.submission import SubmissionForm
from arena.developers.wording import in_form_words
from arena.submissions.intake.creation import create_submission, resubmit
from arena.submissions.intake.draft import without_blanks
from arena.submissions.intake.editing import edit_submission
from arena.submissions.intake.rules import checked_draft
from arena.submissions.intake.versions import with_changes
from arena.submissions.lookup import find_submission, require_manager
from arena.submissions.models import Submission
from inference.prompts.formatter import PRESETS


@require_http_methods(["GET", "HEAD", "POST"])
def submit(request: HttpRequest) -> HttpResponse:
    if isinstance(request.user, User):
        return _form_page(request, request.user, None)
    if request.method == "POST":
        return redirect_to_login(request.path)
    return render(request, "developers/submit/submit_stranger.html")


@login_required
@require_http_methods(["GET", "HEAD", "POST"])
def submit_again(request: SignedInRequest, submission_id: str) -> HttpResponse:
    return _form_page(request, request.user, _managed(submission_id, request.user))


@login_required
@require_http_methods(["GET", "HEAD", "POST"])
def edit(request: SignedInRequest, submission_id: str) -> HttpResponse:
    submission = _managed(submission_id, request.user)
    form = SubmissionEditForm(
        request.POST if request.method == "POST" else None, submission=submission
    )
    if form.is_valid():
        try:
            edit_submission(submission, form.as_edit(), actor=request.user)
        except InvalidInput as refusal:
            form.show_faults(refusal.faults)
        else:
            return _to_its_page(request, submission)
    return render(request, "developers/submit/edit.html", {"form": form, "submission": submission})


@login_required
@require_POST
def preview(request: SignedInRequest) -> HttpResponse:
    previous_id = request.POST.get("previous")
    previous = _managed(previous_id, request.user) if previous_id else None
    form = SubmissionForm(request.POST, user=request.user, previous=previous)
    context: dict[str, Any] = {}
    if form.is_valid():
        try:
            context["preview"] = preview_draft(_whole(form, request.user), actor=request.user)
        except InvalidInput as refusal:
            form.show_faults(refusal.faults)
        except Refusal as refusal:
            form.add_error(None, in_form_words(str(refusal)))
        else:
            context["note"] = in_form_words(context["preview"].note or "")
    faults = [f"{field.label}: {error}" for field in form for error in field.errors]
    context["notes"] = [*form.non_field_errors(), *faults]
    return render(request, "developers/submit/_preview.html", context)


def _form_page(request: HttpRequest, user: User, previous: Submission | None) -> HttpResponse:
    data = request.POST if request.method == "POST" else None
    form = SubmissionForm(data, user=user, previous=previous)
    is_htmx = "HX-Request" in request.headers
    if form.is_bound and (submission := _try_to_submit(form, user)):
        return _to_its_page(request, submission)
    presets = {name: template_values(preset.as_dict()) for name, preset in PRESETS.items()}
    context = {"form": form, "groups": form.groups(), "previous": previous, "presets": presets}
    return render(
        request, f"developers/submit/{'_submit_form' if is_htmx else 'submit'}.html", context
    )


def _to_its_page(request: HttpRequest, submission: Submission) -> HttpResponse:
    url = reverse("developers:submission", args=[submission.submission_id])
    return HttpResponseClientRedirect(url) if "HX-Request" in request.headers else redirect(url)


def _try_to_submit(form: SubmissionForm, user: User) -> Submission | None:
    try:
        if not form.is_valid():
            # So that all the other faults are named at once.
            checked_draft(without_blanks(_whole(form, user)), user)
        elif form.previous:
            return resubmit(form.previous, form.as_changes(), actor=user)
        else:
            return create_submission(form.as_new(), actor=user)
    except InvalidInput as refusal:
        form.show_faults(refusal.faults)
    except Refusal as refusal:
        form.add_error(None, ValidationError(str(refusal), code="refused"))
    return None


def _whole(form: SubmissionForm, user: User) -> dict[str, Any]:
    return with_changes(form.previous, form.as_changes(), user) if form.previous else form.as_new()


def _managed(submission_id: str, user: User) -> Submission:
    submission = find_submission(submission_id)
    require_manager(user, submission)
    return submission
