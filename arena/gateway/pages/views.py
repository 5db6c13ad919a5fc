"""The operators' pages: keys, the champion, and which models products may reach."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST

from arena.accounts.access import SignedInRequest, operator_required
from arena.accounts.links import site_url
from arena.core.errors import Conflict, InvalidInput
from arena.gateway.champions import current_reign, pin_champion, servable_submissions
from arena.gateway.keys import (
    approved_submissions,
    change_key,
    create_key,
    find_key,
    revoke_key,
    set_approval,
)
from arena.gateway.models import Approval, Key, Reign
from arena.gateway.pages.figures import DAYS_SHOWN, figures_of
from arena.gateway.pages.forms import LimitsForm, NewKeyForm
from arena.gateway.privacy import set_training
from arena.gateway.succession import fill_empty_seat
from arena.submissions.lookup import find_submission

REIGNS_PER_PAGE = 20


@operator_required
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def index(request: SignedInRequest) -> HttpResponse:
    form, secret = NewKeyForm(request.POST if request.method == "POST" else None), ""
    if form.is_valid():
        try:
            _, secret = create_key(form.cleaned_data, actor=request.user)
            form = NewKeyForm()
        except InvalidInput as refusal:
            form.show_faults(refusal)
    fill_empty_seat()
    running = servable_submissions()
    reigns = Reign.objects.select_related("submission", "key__product")
    context = {
        "form": form,
        "secret": secret,
        "site_url": site_url(request),
        "keys": [(key, figures_of(key)[0]) for key in Key.objects.select_related("product")],
        "days_shown": DAYS_SHOWN,
        "reign": current_reign(),
        "page": Paginator(reigns, REIGNS_PER_PAGE).get_page(request.GET.get("page")),
        "running": running.order_by("pk"),
        "approved": set((approved_submissions() & running).values_list("pk", flat=True)),
        "withdrawable": set(Approval.objects.values_list("submission", flat=True)),
    }
    return render(request, "gateway/index.html", context)


@operator_required
@require_http_methods(["GET", "HEAD", "POST"])
def key(request: SignedInRequest, pk: int) -> HttpResponse:
    key = find_key(pk)
    form = LimitsForm(request.POST if request.method == "POST" else None, key)
    if form.is_valid():
        try:
            change_key(key, form.edits(), actor=request.user)
        except InvalidInput as refusal:
            form.show_faults(refusal)
        else:
            messages.success(request, "The key's limits are saved.")
            return redirect("gateway:key", pk)
    total, days = figures_of(key)
    context = {"key": key, "form": form, "total": total, "days": days, "days_shown": DAYS_SHOWN}
    return render(request, "gateway/key.html", context | {"site_url": site_url(request)})


@operator_required
@require_POST
def revoke(request: SignedInRequest, pk: int) -> HttpResponse:
    revoke_key(find_key(pk), actor=request.user)
    return redirect("gateway:key", pk)


@operator_required
@require_POST
def training(request: SignedInRequest, pk: int) -> HttpResponse:
    allowed = request.POST.get("action") == "allow"
    set_training(find_key(pk).product, allowed=allowed, actor=request.user)
    return redirect("gateway:key", pk)


@operator_required
@require_POST
def change_model(request: SignedInRequest, submission_id: str) -> HttpResponse:
    submission, action = find_submission(submission_id), request.POST.get("action")
    try:
        if action in ("approve", "withdraw"):
            set_approval(submission, approved=action == "approve", actor=request.user)
        elif action in ("pin", "unpin"):
            pin_champion(submission if action == "pin" else None, actor=request.user)
        else:
            raise InvalidInput({"action": "It must be approve, withdraw, pin or unpin."})
    except Conflict as refusal:
        messages.error(request, str(refusal))
    return redirect("gateway:index")
