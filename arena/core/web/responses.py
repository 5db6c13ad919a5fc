from urllib.parse import urlsplit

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
            context = {"refusal": refusal, "back": referring_page(request)}
            page = render_to_string("refusal.html", context, shown_to)
            response = HttpResponse(page, status=refusal.status)
        if isinstance(refusal, RateLimited):
            response["Retry-After"] = refusal.retry_after_seconds
        return response


def referring_page(request: HttpRequest) -> str:
    """The page of this site that sent the request, or nothing."""
    referrer = request.headers.get("Referer", "")
    if not url_has_allowed_host_and_scheme(referrer, request.get_host()):
        return ""
    page = urlsplit(referrer)._replace(scheme="", netloc="").geturl()
    return page if url_has_allowed_host_and_scheme(page, allowed_hosts=None) else ""


def redirect_back(request: HttpRequest, fallback_url: str) -> HttpResponseRedirect:
    """To the page that the form names as `next`, if it is one of this site's."""
    back = request.POST.get("next", "")
    is_ours = back.startswith("/") and url_has_allowed_host_and_scheme(back, allowed_hosts=None)
    return HttpResponseRedirect(back if is_ours else fallback_url)
