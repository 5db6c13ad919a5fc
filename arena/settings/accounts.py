from arena.settings import environment

RINGSIDE_REQUIRE_SIGN_IN = environment.flag("REQUIRE_SIGN_IN")

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "/"
