from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin

from arena.core.database import explain_outage
from arena.core.errors import RateLimited, Refusal


class RefusalMiddleware(MiddlewareMixin):
    """Shows a refusal that a page's view let through."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        refusal = explain_outage(error)
        if not isinstance(refusal, Refusal):
            return None
        if request.headers.get("HX-Request"):
            response = HttpResponse(str(refusal), content_type="text/plain", status=refusal.status)
        else:
            # The request would bring its account, which is in the database.
            shown_to = request if refusal is error else None
            page = render_to_string("refusal.html", {"refusal": refusal}, shown_to)
            response = HttpResponse(page, status=refusal.status)
        if isinstance(refusal, RateLimited):
            response["Retry-After"] = refusal.retry_after_seconds
        return response
