from typing import Any

from asgiref.sync import sync_to_async
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.template.response import TemplateResponse
from django.views.decorators.http import require_http_methods, require_POST, require_safe
from django_htmx.http import trigger_client_event

from arena.accounts.access import SignedInRequest, is_operator, operator_required
from arena.core.errors import Conflict, Forbidden, InvalidInput, ModelFailed, describe_faults
from arena.core.web.polling import render_live, version_of
from arena.developers.providers.forms import ProviderForm, chosen_models
from arena.providers.models import Provider
from arena.providers.saving import change_provider, create_provider, delete_provider, find_provider
from arena.providers.servers import offered_models
from arena.submissions.intake.from_provider import submit_models
from arena.submissions.models import Status
from inference.providers.presets import OTHER, PRESETS

_STATUS = "providers/_status.html"
# What the form shows for each choice: the base URL, and whether one must be typed.
_ADDRESSES = {
    name: {"url": each.base_url or each.hint or "https://HOST/v1", "isKnown": bool(each.base_url)}
    for name, each in (PRESETS | {"other": OTHER}).items()
}


@operator_required
@require_http_methods(["GET", "HEAD", "POST"])
def providers(request: SignedInRequest) -> HttpResponse:
    form = ProviderForm(request.POST if request.method == "POST" else None)
    added = None
    if form.is_valid():
        try:
            added = create_provider(form.as_data(), actor=request.user)
        except InvalidInput as refusal:
            form.show_faults(refusal.faults)
    if form.is_bound and "HX-Request" in request.headers:
        context = {"new": ProviderForm(), "card": _card(request, added)} if added else {"new": form}
        return render(request, "providers/_connected.html", context)
    if added:
        return redirect("developers:providers")
    cards = [_card(request, provider) for provider in Provider.objects.all()]
    context = {"new": form, "cards": cards, "addresses": _ADDRESSES}
    return render(request, "providers/index.html", context)


@login_required
@require_safe
async def offer(request: SignedInRequest, name: str) -> HttpResponse:
    if not is_operator(await request.auser()):
        raise Forbidden("Only operators can open this page.")
    provider = await sync_to_async(find_provider)(name)
    context: dict[str, Any] = {"provider": provider}
    try:
        context["models"] = await offered_models(provider)
    except (ModelFailed, Conflict) as refusal:
        context["fault"] = str(refusal)
    return TemplateResponse(request, "providers/_offer.html", context)


@operator_required
@require_POST
def add_models(request: SignedInRequest, name: str) -> HttpResponse:
    """Answers with a message alone, so that a fault loses no tick."""
    provider = find_provider(name)
    try:
        added = submit_models(provider, chosen_models(request.POST), actor=request.user)
    except InvalidInput as refusal:
        context = {"faults": describe_faults(refusal.faults)}
        return render(request, "providers/_outcome.html", context)
    response = render(request, "providers/_outcome.html", {"added": added})
    return trigger_client_event(response, "models-added")


@operator_required
@require_safe
def status(request: SignedInRequest, name: str) -> HttpResponse:
    return render_live(request, _STATUS, _status(find_provider(name)))


@operator_required
@require_POST
def change(request: SignedInRequest, name: str) -> HttpResponse:
    provider = find_provider(name)
    form = ProviderForm(request.POST, provider=provider)
    if form.is_valid():
        try:
            provider = change_provider(provider, form.as_data(), actor=request.user)
        except InvalidInput as refusal:
            form.show_faults(refusal.faults)
    shown = form if form.errors else ProviderForm(provider=provider)
    context = {"provider": provider, "form": shown, "is_saved": not form.errors}
    response = render(request, "providers/_settings.html", context)
    has_new_keys = not form.errors and {"api_key", "base_url", "headers"} & set(form.changed_data)
    return trigger_client_event(response, "keys-changed") if has_new_keys else response


@operator_required
@require_POST
def delete(request: SignedInRequest, name: str) -> HttpResponse:
    try:
        delete_provider(find_provider(name), actor=request.user)
    except Conflict as refusal:
        messages.error(request, str(refusal))
    return redirect("developers:providers")


def _status(provider: Provider) -> dict[str, Any]:
    submissions = provider.submissions.exclude(status=Status.TORNDOWN).order_by("id")
    return {"provider": provider, "submissions": submissions}


def _card(request: SignedInRequest, provider: Provider) -> dict[str, Any]:
    shown = _status(provider)
    version = version_of(request, _STATUS, shown)
    return shown | {"version": version, "form": ProviderForm(provider=provider)}
