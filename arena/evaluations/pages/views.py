from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe
from django.views.decorators.vary import vary_on_headers
from django_htmx.http import HttpResponseClientRefresh

from arena.accounts.access import SignedInRequest, is_operator, operator_required
from arena.core.errors import Conflict, InvalidInput
from arena.core.web.polling import render_live, version_of
from arena.evaluations.configuration import update_setup
from arena.evaluations.examples import examples_of, export_run, is_public, public_examples_of
from arena.evaluations.models import Kind, OutputSet
from arena.evaluations.pages import board
from arena.evaluations.pages.forms import RunForm, ServiceForm, SetupForm, UploadForm
from arena.evaluations.running import runs
from arena.evaluations.running.plans import current_plans, current_setup
from arena.evaluations.sets import library
from arena.submissions.lookup import may_manage


@require_safe
def index(request: HttpRequest) -> HttpResponse:
    cards, plans = board.ranked_scorecards(), current_plans()
    checks = runs.all_runs().filter(signature=plans[Kind.AGREEMENT].signature)
    context = {
        "page": Paginator(cards, 50).get_page(request.GET.get("page")),
        "plans": plans,
        "tradeoff": board.rating_against_throughput(cards),
        "agreement": checks.exclude(published_at=None).first(),
        "is_operator": is_operator(request.user),
    }
    return render(request, "evaluations/index.html", context)


@require_safe
@vary_on_headers("HX-Request")
def run_page(request: HttpRequest, run_id: int) -> HttpResponse:
    run = runs.find_run(run_id)
    if request.headers.get("HX-Request"):
        if not run.is_open:
            return HttpResponseClientRefresh()
        return render_live(request, "evaluations/_progress.html", {"run": run})
    items = run.items.filter(done=True, prompt__isnull=False).select_related("prompt")
    operates = is_operator(request.user)
    shown = items if operates or is_public(run) else items.none()
    page = Paginator(shown, 20).get_page(request.GET.get("page"))
    # A fault may quote what a model was sent.
    may_read_all = is_public(run) and (not run.baseline_outputs or run.baseline_outputs.public)
    owns = run.submission is not None and may_manage(request.user, run.submission)
    context = {
        "run": run,
        "version": version_of(request, "evaluations/_progress.html", {"run": run}),
        "page": page,
        "examples": (examples_of if operates else public_examples_of)(run, list(page)),
        "is_public": is_public(run),
        "curve": board.latency_curve(run),
        "is_operator": operates,
        "sees_errors": operates or (owns and may_read_all),
    }
    return render(request, "evaluations/run.html", context)


@operator_required
@require_POST
def cancel(request: SignedInRequest, run_id: int) -> HttpResponse:
    runs.cancel_run(runs.find_run(run_id), actor=request.user)
    return redirect("evaluations:run", run_id)


@operator_required
@require_safe
def download(request: HttpRequest, run_id: int, what: str) -> HttpResponse:
    return attachment(run_id, what)


def attachment(run_id: int, what: str) -> HttpResponse:
    content = export_run(runs.find_run(run_id), what)
    headers = {"Content-Disposition": f'attachment; filename="run-{run_id}-{what}.json"'}
    return HttpResponse(content, content_type="application/json", headers=headers)


@operator_required
def manage(request: SignedInRequest) -> HttpResponse:
    sent = request.POST.get("form")
    forms = {
        "setup": SetupForm(current_setup(), request.POST if sent == "setup" else None),
        "upload": UploadForm(request.POST, request.FILES) if sent == "upload" else UploadForm(),
        "run": RunForm(request.POST if sent == "run" else None),
    }
    if (form := forms.get(sent or "")) and form.is_valid():
        try:
            return _act(request, form)
        except InvalidInput as refusal:
            form.show(refusal)
        except Conflict as refusal:
            form.add_error(None, str(refusal))
    context = {
        "forms": forms,
        "prompt_sets": library.all_prompt_sets(),
        "output_sets": OutputSet.objects.all(),
        "page": Paginator(runs.all_runs(), 15).get_page(request.GET.get("page")),
    }
    return render(request, "evaluations/manage.html", context, status=400 if form else 200)


manage.max_body_bytes = library.MAX_UPLOAD_BYTES + 2**16  # type: ignore[attr-defined]


def _act(request: SignedInRequest, form: ServiceForm) -> HttpResponse:
    data = form.cleaned_data
    if isinstance(form, RunForm):
        return redirect("evaluations:run", runs.start_run(**data, actor=request.user).pk)
    if isinstance(form, SetupForm):
        update_setup(form.changes(), actor=request.user)
        messages.success(request, "The settings are saved.")
    else:
        add = library.add_prompt_set if data["holds"] == "prompts" else library.add_output_set
        added = add(data["file"], name=data["name"], public=data["public"], actor=request.user)
        shown_to = "public" if added.public else "private"
        messages.success(request, f"Stored {added}, of size {added.size}. It is {shown_to}.")
    return redirect("evaluations:manage")
