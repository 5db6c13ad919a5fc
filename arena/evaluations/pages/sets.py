"""Making a set public or private."""

from typing import Any

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from arena.accounts.access import SignedInRequest, operator_required
from arena.evaluations.models import OutputSet, PromptSet
from arena.evaluations.sets.library import set_public

_MODELS: dict[str, Any] = {"prompts": PromptSet, "outputs": OutputSet}


@operator_required
@require_POST
def change(request: SignedInRequest, holds: str, pk: int) -> HttpResponse:
    if holds not in _MODELS:
        raise Http404
    stored = get_object_or_404(_MODELS[holds], pk=pk)
    set_public(stored, request.POST.get("public") == "true", actor=request.user)
    messages.success(request, f"{stored} is {'public' if stored.public else 'private'}.")
    return redirect("evaluations:manage")
