import os
import secrets
import tempfile
from contextlib import suppress
from ipaddress import ip_network
from pathlib import Path
from urllib.parse import urlsplit

from csp.constants import NONE, SELF

from arena.settings import environment


def _stored_secret_key(path: Path) -> str:
    if not path.exists():
        # Linking a finished file lets processes that start together agree on one key.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            os.fsync(draft.fileno())
            with suppress(FileExistsError):
                os.link(draft.name, path)
    return path.read_text().strip()


def _networks(name: str) -> list[str]:
    try:
        networks = environment.items(name)
        return [str(ip_network(network, strict=False)) for network in networks]
    except ValueError:
        raise environment.refuse(name, "addresses or networks, with commas") from None


SECRET_KEY = environment.text("SECRET_KEY") or _stored_secret_key(environment.home() / "secret-key")

RINGSIDE_TRUSTED_PROXIES = _networks("TRUSTED_PROXIES")
# On these networks, such as an office's, each guest's browser is a source of its own.
RINGSIDE_TRUSTED_NETWORKS = _networks("TRUSTED_NETWORKS")
RINGSIDE_PUBLIC_URL = environment.text("PUBLIC_URL").rstrip("/")
_public = urlsplit(RINGSIDE_PUBLIC_URL)
if RINGSIDE_PUBLIC_URL and (
    _public.scheme not in ("http", "https") or not _public.hostname or _public.path
):
    raise environment.refuse("PUBLIC_URL", "an address with no path, like https://arena.example")

ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *environment.items("ALLOWED_HOSTS")]
if _public.hostname:
    ALLOWED_HOSTS.append(_public.hostname)
    CSRF_TRUSTED_ORIGINS = [RINGSIDE_PUBLIC_URL]

if _public.scheme == "https":
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    # Probes and scrapers reach a process directly, not through the proxy.
    SECURE_REDIRECT_EXEMPT = [r"^(healthz|readyz|metrics)$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    # HSTS covers this host alone: its subdomains, and so preloading, are not the arena's to decide.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [SELF],
        "img-src": [SELF, "data:"],
        "object-src": [NONE],
        "base-uri": [NONE],
        "frame-ancestors": [NONE],
    }
}

DATA_UPLOAD_MAX_MEMORY_SIZE = 2**20
