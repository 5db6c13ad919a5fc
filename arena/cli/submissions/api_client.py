"""The arena's REST API, for commands that run anywhere. It needs no Django."""

import os
from collections.abc import Iterator
from itertools import count
from typing import Any
from urllib.parse import quote, urlsplit

import click
import requests

from arena.cli.errors import BadInput
from arena.cli.terminal import one_line
from arena.core.errors import describe_faults

DEFAULT_URL = "http://127.0.0.1:8000"
_CONNECT_SECONDS = 10
# A reply may take as long as the arena allows it, which only the arena knows.
_ANSWER_SECONDS = 900
_TOKEN_HINT = "Make one on your page in the arena, or with `ringside token NAME` on its machine."


class ArenaAway(click.ClickException):
    """No answer came from the arena itself. It may be restarting."""


class ApiClient:
    def __init__(self) -> None:
        """From RINGSIDE_URL and RINGSIDE_TOKEN."""
        self.url = _site_url(os.environ.get("RINGSIDE_URL", "").strip() or DEFAULT_URL)
        self._token = os.environ.get("RINGSIDE_TOKEN", "").strip()
        if not (self._token.isascii() and self._token.isprintable()) or " " in self._token:
            raise BadInput("RINGSIDE_TOKEN holds more than a token. Set it to the token alone.")

    def get(self, route: str, **query: Any) -> dict[str, Any]:
        return self._request("GET", route, params=query)

    def post(self, route: str, body: dict[str, Any], *, method: str = "POST") -> dict[str, Any]:
        return self._send(method, route, json=body)

    def upload(self, route: str, fields: dict[str, Any], files: list[Any]) -> dict[str, Any]:
        return self._send("POST", route, data=fields, files=files)

    def rows(self, route: str, **query: Any) -> Iterator[dict[str, Any]]:
        # By number: behind a proxy, `next` may name a host that must not get the token.
        for page in count(1):
            body = self.get(route, page=page, **query)
            yield from body["results"]
            if not body["next"]:
                return

    def _send(self, method: str, route: str, **options: Any) -> dict[str, Any]:
        if not self._token:
            raise BadInput(f"Set RINGSIDE_TOKEN to an API token. {_TOKEN_HINT}")
        return self._request(method, route, **options)

    def _request(self, method: str, route: str, **options: Any) -> dict[str, Any]:
        try:
            response = requests.request(
                method,
                f"{self.url}/api/v1/{route}",
                auth=self._authorize,
                timeout=(_CONNECT_SECONDS, _ANSWER_SECONDS),
                allow_redirects=False,
                **options,
            )
        except requests.exceptions.SSLError:
            raise ArenaAway(f"The TLS certificate of {self.url} could not be verified.") from None
        except requests.RequestException:
            raise ArenaAway(
                f"Cannot reach {self.url}. Start it with `ringside serve`, or set RINGSIDE_URL."
            ) from None
        body = self._json_of(response)
        if not response.ok:
            raise self._refusal(response.status_code, body)
        return body

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        # As `auth`, since a plain header would lose to an entry in ~/.netrc.
        if self._token:
            request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def _json_of(self, response: requests.Response) -> dict[str, Any]:
        if response.is_redirect:
            target = one_line(response.headers["Location"].partition("/api/v1/")[0])
            raise BadInput(f"{self.url} redirects to {target}. Set RINGSIDE_URL to the arena.")
        try:
            body = response.json()
        except ValueError:
            body = None
        if isinstance(body, dict):
            return body
        if response.status_code >= 500:
            raise ArenaAway(f"{self.url} answered with error {response.status_code}. Try again.")
        raise click.ClickException(
            f"{self.url} answered {response.status_code}, and not as an arena. Check RINGSIDE_URL."
        )

    def _refusal(self, status: int, body: dict[str, Any]) -> click.ClickException:
        if status == 401:
            fault = f"is unknown to {self.url}, or revoked" if self._token else "is not set"
            return click.ClickException(f"RINGSIDE_TOKEN {fault}. {_TOKEN_HINT}")
        detail = body.get("detail")
        lines = [detail] if isinstance(detail, str) else describe_faults(body)
        kind = BadInput if status in (400, 404, 413) else click.ClickException
        return kind("\n       ".join(map(one_line, lines)))


def submission_route(submission_id: str, action: str = "") -> str:
    if "/" in submission_id or not submission_id.strip(".") or not submission_id.isprintable():
        raise BadInput(f"{submission_id!r} is not a submission's id. `ringside list` shows them.")
    return f"submissions/{quote(submission_id)}/{action and action + '/'}"


def _site_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_sound = False
    if not is_sound or "@" in parts.netloc or not url.isprintable():
        raise BadInput(f"RINGSIDE_URL must be an address like {DEFAULT_URL}.")
    return url.rstrip("/").removesuffix("/api/v1")
