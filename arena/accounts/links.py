from django.conf import settings
from django.http import HttpRequest


def site_url(request: HttpRequest, path: str = "") -> str:
    """An address that works for other people too."""
    return (settings.RINGSIDE_PUBLIC_URL or request.build_absolute_uri("/").rstrip("/")) + path
