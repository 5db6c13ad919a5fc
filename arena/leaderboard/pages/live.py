"""Pages that keep themselves up to date."""

from collections.abc import Callable
from typing import Any

from django.db.models import Max
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.cache import patch_vary_headers

from arena.submissions.models import StatusChange


def render_live(
    request: HttpRequest,
    name: str,
    *,
    version: object,
    context: Callable[[], dict[str, Any]],
) -> HttpResponse:
    """The page `name`; for htmx only its results, or 204 if it has this version of them."""
    version = f"{version}-{StatusChange.objects.aggregate(last=Max('pk'))['last']}"
    if request.headers.get("X-Version") == version:
        response = HttpResponse(status=204)
    else:
        template = "leaderboard/_live.html" if is_update(request) else f"leaderboard/{name}.html"
        live = {"version": version, "results_template": f"leaderboard/_{name}_results.html"}
        response = render(request, template, context() | live)
    patch_vary_headers(response, ["HX-Request", "X-Version"])
    return response


def is_update(request: HttpRequest) -> bool:
    return "HX-Request" in request.headers
