from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.db.models import Count, Max
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from arena.accounts.access import SignedInRequest
from arena.core.errors import Conflict, InvalidInput
from arena.core.web.polling import render_live
from arena.evaluations.sets.library import digest_of
from arena.studies import managing
from arena.studies.making.creation import MAX_BODY_BYTES, Draft, create_study
from arena.studies.making.preparing import resume_runs, runs_of
from arena.studies.models import State, Study
from arena.studies.pages.forms import InvitationForm, PairForm, StudyForm
from arena.studies.results import downloads
from arena.studies.results.decisions import Results
from arena.studies.results.report import Report


@login_required
@require_safe
def index(request: SignedInRequest) -> HttpResponse:
    studies = managing.studies_of(request.user).defer("grid").prefetch_related("candidates")
    page = Paginator(studies, 25).get_page(request.GET.get("page"))
    return render(request, "studies/index.html", {"page": page})


@login_required
@require_http_methods(["GET", "POST"])
def new(request: SignedInRequest) -> HttpResponse:
    sent = (request.POST, request.FILES) if request.method == "POST" else ()
    form = StudyForm(request.user, *sent)
    if form.is_valid():
        try:
            study = create_study(Draft(**form.cleaned_data), actor=request.user)
            return redirect("studies:study", study.pk)
        except InvalidInput as refusal:
            for name, faults in refusal.faults.items():
                form.add_error(name, faults)
    return render(request, "studies/new.html", {"form": form}, status=400 if sent else 200)


new.max_body_bytes = MAX_BODY_BYTES  # type: ignore[attr-defined]


@login_required
@require_safe
def study_page(request: SignedInRequest, study_id: int) -> HttpResponse:
    study = managing.find_study(study_id, request.user)

    def context() -> dict[str, Any]:
        return _frame(request, study) | {"report": Report(Results(study))}

    part, page = "studies/_live.html", "studies/study.html"
    return render_live(request, part, context, page=page, version=_version(study))


@login_required
@require_http_methods(["GET", "POST"])
def voters(request: SignedInRequest, study_id: int) -> HttpResponse:
    study = managing.find_study(study_id, request.user)
    form = InvitationForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            managing.invite(study, form.cleaned_data["name"])
            return redirect("studies:voters", study.pk)
        except Conflict as refusal:
            form.add_error("name", str(refusal))
    rows = [(each, managing.link_of(request, each)) for each in managing.voters_of(study)]
    context = _frame(request, study) | {"form": form, "voters": rows}
    return render(request, "studies/voters.html", context, status=400 if form.errors else 200)


@login_required
@require_safe
def compare(request: SignedInRequest, study_id: int) -> HttpResponse:
    study = managing.find_study(study_id, request.user)
    results = Results(study)
    form = PairForm(results.ranking, request.GET.dict())
    context = _frame(request, study) | {"form": form, "results": results}
    if form.is_valid():
        try:
            context["decision"] = results.decide(**form.cleaned_data)
        except InvalidInput as refusal:
            form.add_error("b", refusal.faults["b"])
    return render(request, "studies/compare.html", context)


@login_required
@require_POST
def change(request: SignedInRequest, study_id: int) -> HttpResponse:
    study, actor = managing.find_study(study_id, request.user), request.user
    match request.POST.get("action", "").split():
        case ["close" | "reopen" as action]:
            managing.set_closed(study, action == "close", actor=actor)
        case ["resume"]:
            resume_runs(study)
        case ["delete"]:
            managing.delete_study(study, actor=actor)
            messages.success(request, "The study is deleted.")
            return redirect("studies:index")
        case ["renew"]:
            managing.renew_link(study, actor=actor)
            return redirect("studies:voters", study.pk)
        case ["withdraw" | "discard" as action, key] if key.isdecimal() and len(key) < 18:
            managing.withdraw(study, int(key), discard_votes=action == "discard", actor=actor)
            return redirect("studies:voters", study.pk)
        case _:
            raise InvalidInput({"action": "There is no such action."})
    return redirect("studies:study", study.pk)


@login_required
@require_safe
def report_file(request: SignedInRequest, study_id: int) -> HttpResponse:
    return downloads.report_file(managing.find_study(study_id, request.user))


@login_required
@require_safe
def votes_file(request: SignedInRequest, study_id: int) -> HttpResponse:
    return downloads.votes_file(managing.find_study(study_id, request.user))


def _frame(request: SignedInRequest, study: Study) -> dict[str, Any]:
    is_ready = study.state != State.PREPARING
    return {"study": study, "link": managing.link_of(request, study), "is_ready": is_ready}


def _version(study: Study) -> str:
    votes = study.tasks.aggregate(Count("voted_at"), Max("voted_at"))
    runs = [(run.state, run.completed, run.detail) for run in runs_of(study)]
    voters = study.invitations.filter(withdrawn_at=None).count()
    return digest_of(repr([study.state, votes, runs, voters]))[:16]
