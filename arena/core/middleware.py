from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin

from arena.core.errors import RateLimited, Refusal


class RefusalMiddleware(MiddlewareMixin):
    """Shows a refusal that a page's view let through."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, Refusal):
            return None
        if request.headers.get("HX-Request"):
            response = HttpResponse(str(error), content_type="text/plain", status=error.status)
        else:
            response = render(request, "refusal.html", {"refusal": error}, status=error.status)
        if isinstance(error, RateLimited):
            response["Retry-After"] = error.retry_after_seconds
        return response
