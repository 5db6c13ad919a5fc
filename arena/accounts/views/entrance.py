"""Getting in: invitations, password links, the provider and the admin's door."""

import logging
from functools import wraps
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.views import PasswordResetConfirmView, redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse, reverse_lazy
from django.views.decorators.http import require_safe
from requests import RequestException

from arena.accounts.access import View, is_operator
from arena.accounts.adapters import INVITATION, limit_password_attempts
from arena.accounts.addresses import address_key
from arena.accounts.invitations import open_invitations
from arena.accounts.models import User
from arena.accounts.tokens import digest_of
from arena.core.errors import Forbidden
from arena.core.rate_limits import enforce_rate_limit

logger = logging.getLogger(__name__)


def rate_limited(view: View) -> View:
    @wraps(view)
    def limited(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if request.method not in ("GET", "HEAD"):
            address = address_key(request.META.get("REMOTE_ADDR", ""))
            rate = settings.RINGSIDE_SIGN_IN_ADDRESS_RATE
            enforce_rate_limit("attempts from your address", address, rate)
            if request.user.is_authenticated:
                limit_password_attempts(request.user.get_username())
        return view(request, *args, **kwargs)

    return limited


def needs_provider(view: View) -> View:
    """allauth lets a failure to read the provider's configuration through."""

    @wraps(view)
    def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        try:
            return view(request, *args, **kwargs)
        except RequestException as error:
            logger.warning("The OpenID Connect provider did not answer: %s", error)
            return render(request, "socialaccount/authentication_error.html", status=502)

    return guarded


@require_safe
def open_invitation(request: HttpRequest, code: str) -> HttpResponse:
    """Opening spends nothing, as chat programs open links to preview them."""
    if not open_invitations().filter(digest=digest_of(code)).exists():
        return render(request, "account/invitation_spent.html", status=404)
    if request.user.is_authenticated:
        messages.info(request, "You have an account, so this invitation stays free for another.")
        return redirect(settings.LOGIN_REDIRECT_URL)
    request.session[INVITATION] = digest_of(code)
    return redirect("account_signup")


class PasswordLinkView(PasswordResetConfirmView):
    template_name = "account/password_link.html"
    post_reset_login = True
    success_url = reverse_lazy(settings.LOGIN_REDIRECT_URL)

    def get_user(self, uidb64: str) -> User | None:
        user = super().get_user(uidb64)
        return user if user and user.is_active else None


def admin_login(request: HttpRequest) -> HttpResponse:
    """The admin's own form would take passwords without any limit."""
    if not request.user.is_authenticated:
        return redirect_to_login(request.GET.get("next") or reverse("admin:index"))
    if not is_operator(request.user):
        raise Forbidden("Only operators can open this page.")
    return redirect("admin:index")
