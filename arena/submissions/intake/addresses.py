"""Which URLs a submitter may have the arena call."""

from urllib.parse import urlsplit

from django.conf import settings

from inference.http.connections import is_public

_DEFAULT_PORTS = {"http": 80, "https": 443}


def check_url(url: str) -> str:
    url = url.strip()
    try:
        parts = urlsplit(url)
        sound = parts.scheme in _DEFAULT_PORTS and parts.hostname and parts.port != 0
    except ValueError:  # Its message would quote the address.
        sound = False
    # Parsers disagree about a backslash, and the host that is checked must be the one dialled.
    if not sound or not url.isprintable() or set(url) & set(" \\#"):
        raise ValueError("Use an http:// or https:// URL")
    if "@" in parts.netloc:
        raise ValueError("Leave the user name and password out of the URL")
    return url


def check_base_url(url: str) -> str:
    url = url.rstrip("/")
    if "?" in url or not urlsplit(url).path.endswith("/v1"):
        raise ValueError("The URL must end in /v1")
    return url


def is_listed(url: str) -> bool:
    parts = urlsplit(url)
    host = f"[{parts.hostname}]" if ":" in str(parts.hostname) else parts.hostname
    spellings = {host, f"{host}:{parts.port or _DEFAULT_PORTS[parts.scheme]}"}
    return any(entry.lower() in spellings for entry in settings.RINGSIDE_ALLOWED_ENDPOINT_HOSTS)


def is_plainly_private(url: str) -> bool:
    """For a quick answer. What a name resolves to is checked each time that it is dialled."""
    host = str(urlsplit(url).hostname).rstrip(".")
    try:
        return not is_public(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
