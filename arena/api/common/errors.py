from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.defaults import page_not_found
from rest_framework.response import Response
from rest_framework.views import exception_handler

from arena.core.database import explain_outage
from arena.core.errors import InvalidInput, NotFound, RateLimited, Refusal
from arena.gateway.serving.errors import error_response


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    error = explain_outage(error)
    if not isinstance(error, Refusal):
        return exception_handler(error, context)
    body = error.faults if isinstance(error, InvalidInput) else {"detail": str(error)}
    response = Response(body, status=error.status)
    if isinstance(error, RateLimited):
        response["Retry-After"] = error.retry_after_seconds
    return response


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    """A client of the API gets JSON even where no route matches."""
    if request.path.startswith("/api/v1/"):
        return JsonResponse({"detail": "There is no such route; see /api/docs/."}, status=404)
    if request.path.startswith("/v1/"):
        return error_response(NotFound("The gateway has /v1/chat/completions and /v1/models."))
    return page_not_found(request, exception)
