"""Apps, middleware, templates and static files."""

from pathlib import Path

import django_stubs_ext

from arena.settings import environment

django_stubs_ext.monkeypatch()

RINGSIDE_HOME = environment.home()
DEBUG = environment.flag("DEBUG")

INSTALLED_APPS = [
    "arena.core",
    "arena.accounts",
    "arena.providers",
    "arena.submissions",
    "arena.battles",
    "arena.leaderboard",
    "arena.evaluations",
    "arena.studies",
    "arena.gateway",
    "arena.training",
    "arena.developers",
    "arena.operations",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "csp",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "rest_framework",
]

MIDDLEWARE = [
    "arena.core.metrics.count_requests",
    "arena.api.common.middleware.TokenApiMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "arena.accounts.access.SignInMiddleware",
    "arena.core.web.responses.RefusalMiddleware",
]

# Routes under these prefixes take a token, and pass through API_MIDDLEWARE alone.
API_PREFIXES = ("/api/v1/", "/v1/")
# Their hooks may run on the event loop, so none may query the database.
API_MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]

ROOT_URLCONF = "arena.urls"

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries the templates inside the package; a checkout keeps them beside it.
_TEMPLATES = _PACKAGE / "templates"
if not _TEMPLATES.is_dir():
    _TEMPLATES = _PACKAGE.parent / "templates"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_TEMPLATES],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]

STATIC_URL = "/static/"
STATICFILES_DIRS = [_PACKAGE / "static"]

LANGUAGE_CODE = "en"
USE_I18N = False
TIME_ZONE = "UTC"
USE_TZ = True
