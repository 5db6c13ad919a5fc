"""Who may have an account, and how they sign in."""

from arena.settings import environment

# Put every page behind sign-in, battles and leaderboard included.
RINGSIDE_REQUIRE_SIGN_IN = environment.flag("REQUIRE_SIGN_IN")
# Who may sign up: the invited (`invitation`), also the provider's users (`oidc`), `open`, `closed`.
RINGSIDE_SIGNUP = environment.choice(
    "SIGNUP", ("invitation", "oidc", "open", "closed"), "invitation"
)
# Whom to ask for an account or a new password, such as an e-mail address. Anyone can read it.
RINGSIDE_CONTACT = environment.text("CONTACT")
# How often a password may be tried for one account.
RINGSIDE_SIGN_IN_RATE = environment.rate("SIGN_IN_RATE", "10/5 minutes")
# How often one address may send the forms for signing in, signing up and passwords.
RINGSIDE_SIGN_IN_ADDRESS_RATE = environment.rate("SIGN_IN_ADDRESS_RATE", "30/minute;300/hour")
# How often one account may have its prompt previewed.
RINGSIDE_PREVIEW_RATE = environment.rate("PREVIEW_RATE", "60/minute;600/hour")

# The issuer URL of an OpenID Connect provider. Unset, only passwords are used.
RINGSIDE_OIDC_URL = environment.text("OIDC_URL").rstrip("/")
# The arena's client id at that provider.
RINGSIDE_OIDC_CLIENT_ID = environment.text("OIDC_CLIENT_ID")
# The arena's client secret at that provider.
RINGSIDE_OIDC_CLIENT_SECRET = environment.text("OIDC_CLIENT_SECRET")
# What the sign-in button calls the provider.
RINGSIDE_OIDC_NAME = environment.text("OIDC_NAME", "single sign-on")

if RINGSIDE_OIDC_URL or RINGSIDE_SIGNUP == "oidc":
    if not RINGSIDE_OIDC_URL.startswith(("https://", "http://")):
        raise environment.refuse("OIDC_URL", "the provider's address, like https://id.example")
    if not RINGSIDE_OIDC_CLIENT_ID:
        raise environment.refuse("OIDC_CLIENT_ID", "set when RINGSIDE_OIDC_URL is")
    _provider = {
        "provider_id": "sso",
        "name": RINGSIDE_OIDC_NAME,
        "client_id": RINGSIDE_OIDC_CLIENT_ID,
        "secret": RINGSIDE_OIDC_CLIENT_SECRET,
        "settings": {
            "server_url": RINGSIDE_OIDC_URL,
            "scope": ["openid", "profile"],
            "oauth_pkce_enabled": True,
        },
    }
    SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [_provider]}}

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {
        "NAME": "django.contrib.auth.password_validation.MinimumLengthValidator",
        "OPTIONS": {"min_length": 10},
    },
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "developers:mine"
PASSWORD_RESET_TIMEOUT = 24 * 3600

ACCOUNT_ADAPTER = "arena.accounts.adapters.AccountAdapter"
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_LOGIN_METHODS = {"username"}
# Ringside's own limits apply instead, as they outlast an outage of Redis.
ACCOUNT_RATE_LIMITS = False
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_SIGNUP_FIELDS = ["username*", "password1*", "password2*"]
# Names that would pass for the arena's own. The demo makes its account an operator.
ACCOUNT_USERNAME_BLACKLIST = ["admin", "administrator", "demo", "operator", "ringside", "root"]
SOCIALACCOUNT_ADAPTER = "arena.accounts.adapters.ProviderAdapter"
# The user name is public, so its owner confirms it.
SOCIALACCOUNT_AUTO_SIGNUP = False
SOCIALACCOUNT_FORMS = {"signup": "arena.accounts.adapters.ProviderSignupForm"}
