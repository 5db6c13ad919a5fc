"""The URLs, keys and headers that the arena may be asked to call with."""

import json
import re
from collections.abc import Mapping
from typing import Annotated
from urllib.parse import urlsplit

from django.conf import settings
from pydantic import AfterValidator, Field

from arena.core.encryption import Secret
from inference.http.connections import is_public

_DEFAULT_PORTS = {"http": 80, "https": 443}
_HEADER_NAME = re.compile(r"[A-Za-z0-9_-]{1,100}")
# These would send the request to another host, or garble it.
_OUR_HEADERS = (
    "host",
    "connection",
    "content-",
    "transfer-",
    "accept-encoding",
    "upgrade",
    "proxy-",
)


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
    """Providers' consoles often show the address of the route, not its base."""
    base, mark, query = url.partition("?")
    return base.rstrip("/").removesuffix("/chat/completions") + mark + query


def _check_key(key: str) -> str:
    if not ((key := key.strip()).isascii() and key.isprintable()):
        raise ValueError("A key has only printable ASCII characters")
    return key


def _check_headers(headers: dict[str, str]) -> dict[str, str]:
    # No message quotes a name, which may be a key that was pasted in the wrong place.
    if not all(map(_HEADER_NAME.fullmatch, headers)):
        raise ValueError("A header's name has only letters, digits, hyphens and underscores")
    if any(name.lower().startswith(_OUR_HEADERS) for name in headers):
        raise ValueError("Leave out Host, and the headers about the connection or the body")
    if not all(
        len(text) <= 4000 and text.isascii() and text.isprintable() for text in headers.values()
    ):
        raise ValueError("A header's value has up to 4,000 printable ASCII characters")
    return {name: text.strip() for name, text in headers.items()}


Key = Annotated[str, Field(max_length=4000), AfterValidator(_check_key)]
Url = Annotated[str, Field(max_length=2000), AfterValidator(check_url)]
BaseUrl = Annotated[Url, AfterValidator(check_base_url)]
Headers = Annotated[dict[str, str], Field(max_length=20), AfterValidator(_check_headers)]


def seal_headers(headers: Mapping[str, str] | None) -> Secret:
    return Secret.seal(json.dumps(headers) if headers else "")


def reveal_headers(sealed: Secret) -> dict[str, str]:
    return json.loads(sealed.reveal() or "{}")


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
