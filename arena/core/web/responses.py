from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import url_has_allowed_host_and_scheme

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


def redirect_back(request: HttpRequest, fallback_url: str) -> HttpResponseRedirect:
    """To the page that the form names as `next`, if it is one of this site's."""
    back = request.POST.get("next", "")
    is_ours = back.startswith("/") and url_has_allowed_host_and_scheme(back, allowed_hosts=None)
    return HttpResponseRedirect(back if is_ours else fallback_url)
