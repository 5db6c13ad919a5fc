"""Only those of allauth's pages that work without e-mail."""

from allauth.account import views as account
from allauth.socialaccount import views as social
from allauth.socialaccount.providers.openid_connect import views as provider
from django.conf import settings
from django.urls import include, path
from django.views.generic import RedirectView, TemplateView

from arena.accounts.views import entrance, management
from arena.accounts.views.entrance import needs_provider, rate_limited

_passwords = [
    path("login/", rate_limited(account.login), name="account_login"),
    path("logout/", account.logout, name="account_logout"),
    path("inactive/", account.account_inactive, name="account_inactive"),
    path("signup/", rate_limited(account.signup), name="account_signup"),
    path("invitation/<slug:code>/", entrance.open_invitation, name="invitation"),
    path("password/change/", rate_limited(account.password_change), name="account_change_password"),
    path("password/set/", rate_limited(account.password_set), name="account_set_password"),
    path(
        "password/lost/",
        TemplateView.as_view(template_name="account/password_lost.html"),
        name="account_reset_password",
    ),
    path(
        "password/link/<slug:uidb64>/<slug:token>/",
        rate_limited(entrance.PasswordLinkView.as_view()),
        name="password_link",
    ),
]

_provider = [
    path("signup/", rate_limited(social.signup), name="socialaccount_signup"),
    path("cancelled/", social.login_cancelled, name="socialaccount_login_cancelled"),
    path(
        "connected/",
        RedirectView.as_view(pattern_name=settings.LOGIN_REDIRECT_URL),
        name="socialaccount_connections",
    ),
    path(
        "<slug:provider_id>/login/",
        rate_limited(needs_provider(provider.login)),
        name="openid_connect_login",
    ),
    path(
        "<slug:provider_id>/login/callback/",
        needs_provider(provider.callback),
        name="openid_connect_callback",
    ),
]

_management = [
    path("", management.accounts_page, name="accounts"),
    path("users/<str:username>/", management.change_account, name="change_account"),
    path("users/<str:username>/password/", management.password_link, name="issue_password_link"),
    path("invitations/", management.invite, name="invite"),
    path(
        "invitations/<int:invitation_id>/withdraw/",
        management.withdraw_invitation,
        name="withdraw_invitation",
    ),
]

urlpatterns = [
    path("accounts/", include(_passwords)),
    path("accounts/oidc/", include(_provider)),
    path("accounts/manage/", include(_management)),
    # These two stand before the admin's own.
    path("admin/login/", entrance.admin_login, name="admin_login"),
    path(
        "admin/password_change/",
        RedirectView.as_view(pattern_name="account_change_password"),
        name="admin_password_change",
    ),
]
