"""Who may open a page."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import reverse
from django.utils.deprecation import MiddlewareMixin
from django_htmx.http import HttpResponseClientRedirect

from arena.accounts.models import User
from arena.core.errors import Forbidden
from arena.core.web.asgi_guards import PROBE_PATHS
from arena.core.web.responses import referring_page

View = Callable[..., HttpResponseBase]


class SignedInRequest(HttpRequest):
    user: User


def is_operator(user: object) -> bool:
    return isinstance(user, User) and user.is_operator


def require_operator(actor: User | None) -> None:
    """An actor of None is someone at the arena's command line."""
    if actor is not None and not actor.is_operator:
        raise Forbidden("Only operators can do this.")


def operator_required(view: View) -> View:
    @login_required
    @wraps(view)
    def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if not is_operator(request.user):
            raise Forbidden("Only operators can open this page.")
        return view(request, *args, **kwargs)

    return guarded


# Like the probes, each of these decides for itself whom it serves.
_SELF_GUARDED_FOLDERS = ("/accounts/", "/api/v1/", "/static/", "/vote/")


class SignInMiddleware(MiddlewareMixin):
    """Enforces RINGSIDE_REQUIRE_SIGN_IN, and leads a page whose sign-in lapsed back to itself."""

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        if not settings.RINGSIDE_REQUIRE_SIGN_IN:
            return None
        path = request.path_info
        if path.startswith(_SELF_GUARDED_FOLDERS) or path in PROBE_PATHS:
            return None
        return None if request.user.is_authenticated else redirect_to_login(request.get_full_path())

    def process_response(
        self, request: HttpRequest, response: HttpResponseBase
    ) -> HttpResponseBase:
        if not response.get("Location", "").startswith(f"{reverse(settings.LOGIN_URL)}?"):
            return response
        htmx = getattr(request, "htmx", None)
        if request.method == "POST":
            messages.warning(request, "Your sign-in has lapsed. Sign in, and then try that again.")
        if htmx:
            # Otherwise htmx would put the whole sign-in page in place of a fragment.
            return HttpResponseClientRedirect(
                redirect_to_login(htmx.current_url_abs_path or "/").url
            )
        # Signing in ends with a GET, which a form's own address may not take.
        return redirect_to_login(_page_of_form(request)) if request.method == "POST" else response


def _page_of_form(request: HttpRequest) -> str:
    return referring_page(request) or reverse(settings.LOGIN_REDIRECT_URL)
