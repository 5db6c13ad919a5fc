from typing import Any

from allauth.account.forms import BaseSignupForm
from allauth.socialaccount.forms import SignupForm
from allauth.socialaccount.models import SocialLogin


class ProviderSignupForm(SignupForm):
    """allauth's own constructor insists on a field for an e-mail address."""

    def __init__(self, *args: Any, sociallogin: SocialLogin, **options: Any) -> None:
        self.sociallogin = sociallogin
        options["initial"] = {"username": sociallogin.user.username}
        BaseSignupForm.__init__(self, *args, **options)
