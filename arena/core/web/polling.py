"""Parts of pages that keep themselves up to date. Their templates include `_poll.html`."""

import hashlib
from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils.cache import patch_vary_headers

Context = dict[str, Any]


def version_of(request: HttpRequest, part: str, context: Context) -> str:
    """Changes whenever the template `part` would show something else."""
    # A real token is masked anew each time.
    shown = render_to_string(part, context | {"csrf_token": "-"}, request)
    return hashlib.sha256(shown.encode()).hexdigest()[:16]


def render_live(
    request: HttpRequest,
    part: str,
    context: Context | Callable[[], Context],
    *,
    page: str | None = None,
    version: str | None = None,
) -> HttpResponse:
    """204 if the browser has this version; else `part` for htmx, and `page` for a visit.

    A costly part states its `version` and gives `context` as a function, which a 204 never calls.
    """
    if version is None:
        context = context() if callable(context) else context
        version = version_of(request, part, context)
    if request.headers.get("X-Version") == version:
        response = HttpResponse(status=204)
    else:
        template = page if page and "HX-Request" not in request.headers else part
        context = context() if callable(context) else context
        response = render(request, template, context | {"version": version})
    patch_vary_headers(response, ["HX-Request", "X-Version"])
    return response
