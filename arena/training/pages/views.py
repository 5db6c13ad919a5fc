from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from arena.accounts.access import SignedInRequest, operator_required
from arena.core.errors import Conflict, InvalidInput
from arena.core.web.polling import render_live, version_of
from arena.leaderboard.charts import Chart, Point, Series
from arena.submissions.deployments import hosting
from arena.submissions.models import ACTIVE, Status
from arena.training import outcomes
from arena.training.lookup import all_trainings, find_training
from arena.training.models import Kind, Training
from arena.training.pages.forms import StartForm
from arena.training.starting import start_training
from arena.training.states import cancel_training
from inference.training.split import MIN_PAIRS

PER_PAGE = 20
LISTING = "training/_listing.html"


@operator_required
@require_http_methods(["GET", "HEAD", "POST"])
def index(request: SignedInRequest) -> HttpResponse:
    sent = request.POST.get("kind", "")
    forms = {kind: StartForm(request.POST if kind == sent else None, kind) for kind in Kind.values}
    if (form := forms.get(sent)) and form.is_valid():
        try:
            training = start_training(**form.request(), actor=request.user)
        except InvalidInput as refusal:
            form.show_faults(refusal)
        except Conflict as refusal:
            form.add_error(None, str(refusal))
        else:
            return redirect("training:detail", training.pk)
    context = _listing(request)
    context["version"] = version_of(request, LISTING, context)
    context |= {"forms": forms, "in_cluster": hosting.in_cluster(), "min_pairs": MIN_PAIRS}
    return render(request, "training/index.html", context)


@operator_required
@require_safe
def listing(request: SignedInRequest) -> HttpResponse:
    return render_live(request, LISTING, _listing(request))


@operator_required
@require_safe
def detail(request: SignedInRequest, pk: int) -> HttpResponse:
    training = find_training(pk)
    made = training.submission
    context: dict[str, Any] = {
        "training": training,
        "is_changing": training.is_open or (made and made.status == Status.PENDING),
        "curve": _loss_curve(training),
        "kept_until": training.finished_at and training.finished_at + outcomes.KEPT_FOR,
    }
    if training.kind == Kind.REWARD and made and made.status in ACTIVE:
        context |= {
            "best_of": outcomes.BEST_OF,
            "candidates": outcomes.best_of_candidates().exclude(reward_model=made),
            "twins": made.rewarded.order_by("pk"),
        }
    return render_live(request, "training/_training.html", context, page="training/training.html")


@operator_required
@require_POST
def cancel(request: SignedInRequest, pk: int) -> HttpResponse:
    with _showing_refusal(request):
        cancel_training(find_training(pk), actor=request.user)
    return redirect("training:detail", pk)


@operator_required
@require_POST
def deploy(request: SignedInRequest, pk: int) -> HttpResponse:
    with _showing_refusal(request):
        outcomes.deploy_anyway(find_training(pk), actor=request.user)
    return redirect("training:detail", pk)


@operator_required
@require_POST
def best_of(request: SignedInRequest, pk: int) -> HttpResponse:
    plain = request.POST.get("submission_id", "")
    with _showing_refusal(request):
        twin = outcomes.submit_best_of(find_training(pk), plain, actor=request.user)
        return redirect("developers:submission", twin.submission_id)
    return redirect("training:detail", pk)


@contextmanager
def _showing_refusal(request: SignedInRequest) -> Iterator[None]:
    """The page that was pressed may have been stale."""
    try:
        yield
    except (Conflict, InvalidInput) as refusal:
        messages.error(request, str(refusal).removeprefix("submission_id: "))


def _listing(request: SignedInRequest) -> dict[str, Any]:
    page = Paginator(all_trainings(), PER_PAGE).get_page(request.GET.get("page"))
    return {"page": page, "is_busy": any(training.is_open for training in page)}


def _loss_curve(training: Training) -> Chart:
    points = [Point(step, loss) for step, loss in training.losses]
    return Chart("Loss while training", "Step", "Loss", [Series("Loss", points)])
