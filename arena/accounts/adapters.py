"""Where django-allauth asks for Ringside's rules."""

from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.forms import BaseSignupForm
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.forms import SignupForm
from allauth.socialaccount.models import SocialLogin
from django.conf import settings
from django.forms import Form
from django.http import HttpRequest
from django.urls import reverse

from arena.accounts.invitations import may_sign_up, sign_up
from arena.accounts.models import User
from arena.accounts.users import check_username
from arena.core.rate_limits import enforce_rate_limit

# The session's key for the digest of the invitation that this browser opened.
INVITATION = "invitation"


class AccountAdapter(DefaultAccountAdapter):
    error_messages = DefaultAccountAdapter.error_messages | {
        "username_password_mismatch": "The user name or the password is wrong.",
        "username_blacklisted": "This name is reserved. Choose another.",
    }

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return may_sign_up(request.session.get(INVITATION, ""), through_provider=False)

    def clean_username(self, username: str, shallow: bool = False) -> str:
        check_username(username)
        return super().clean_username(username, shallow)

    def save_user(self, request: HttpRequest, user: User, form: Form, commit: bool = True) -> User:
        super().save_user(request, user, form, commit=False)
        sign_up(user, request.session.get(INVITATION, ""), through_provider=False)
        return user

    def pre_authenticate(self, request: HttpRequest, **credentials: Any) -> None:
        limit_password_attempts(credentials.get("username", ""))

    def get_password_change_redirect_url(self, request: HttpRequest) -> str:
        return reverse(settings.LOGIN_REDIRECT_URL)

    def add_message(self, request: HttpRequest, level: int, *args: Any, **kwargs: Any) -> None:
        # The header shows who is signed in.
        if not (args and str(args[0]).endswith(("logged_in.txt", "logged_out.txt"))):
            super().add_message(request, level, *args, **kwargs)


class ProviderAdapter(DefaultSocialAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest, sociallogin: SocialLogin) -> bool:
        return may_sign_up(request.session.get(INVITATION, ""), through_provider=True)

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        # The provider's subject identifies the person. Nothing else about them is kept.
        sociallogin.email_addresses = []
        sociallogin.account.extra_data = {}
        if sociallogin.is_existing:
            sociallogin.account.save(update_fields=["extra_data"])

    def populate_user(self, request: HttpRequest, sociallogin: SocialLogin, data: Any) -> User:
        sociallogin.user.username = data.get("username") or ""
        return sociallogin.user

    def save_user(self, request: HttpRequest, sociallogin: SocialLogin, form: Form) -> User:
        user = sociallogin.user
        user.username = form.cleaned_data["username"]
        user.set_unusable_password()
        sign_up(user, request.session.get(INVITATION, ""), through_provider=True)
        sociallogin.save(request)
        return user


def limit_password_attempts(username: str) -> None:
    # Upper case first, as PostgreSQL compares names: it takes ı for i.
    name = username.upper().lower()
    enforce_rate_limit("password attempts", name, settings.RINGSIDE_SIGN_IN_RATE)


class ProviderSignupForm(SignupForm):
    """allauth's own constructor insists on a field for an e-mail address."""

    def __init__(self, *args: Any, sociallogin: SocialLogin, **options: Any) -> None:
        self.sociallogin = sociallogin
        options["initial"] = {"username": sociallogin.user.username}
        BaseSignupForm.__init__(self, *args, **options)
