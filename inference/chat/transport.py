"""Pooled HTTP with a deadline, bounded answers and errors that reveal no address or key."""

import asyncio
import json
import math
import re
import time
from codecs import BOM_UTF8
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import aiohttp
from pydantic_core import from_json

from inference.errors import ModelBusy, ModelError, ModelFailed, ModelTimedOut
from inference.http.connections import PRIVATE, route_to
from inference.http.refusals import refusal_of
from inference.validation import storable

MAX_BODY_BYTES = 8 * 2**20
_MAX_ERROR_BYTES = 16 * 2**10
_ATTEMPTS = 4
# A URL, or a key as providers shorten it: sk-ab***yz or sk-...yz.
_REVEALING = re.compile(r"\w{1,16}://\S+|\S{0,200}(?:\*{3,}|(?:\.{3}|…)\w)\S*")


@dataclass(frozen=True)
class Budget:
    """The time that all the requests behind one reply share, and their priority."""

    timeout_seconds: float
    background: bool = False
    started: float = field(default_factory=time.monotonic)
    waits_if_busy: bool = True

    @property
    def remaining_seconds(self) -> float:
        return self.started + self.timeout_seconds - time.monotonic()

    def expired(self) -> ModelTimedOut:
        return ModelTimedOut(f"The server did not finish within {self.timeout_seconds:g} seconds.")


@dataclass(frozen=True, repr=False)
class Target:
    url: str
    headers: Mapping[str, str]
    secret: str
    allow_private: bool
    # Parts of the body that are as secret as the key.
    private: tuple[str, ...] = ()

    def redact(self, text: str) -> str:
        """A server's own words, made fit to show: providers quote keys and hosts in errors."""
        parts = urlsplit(self.url)
        text = _REVEALING.sub("[hidden]", text[:_MAX_ERROR_BYTES])
        hidden = [parts.netloc, parts.hostname, parts.query, parts.path.rstrip("/")]
        secrets = {self.secret, *(value for _, value in parse_qsl(parts.query) if len(value) > 3)}
        secrets |= set(self.private)
        # The last word, since a server quotes a token without its "Bearer".
        secrets |= {value.rpartition(" ")[2] for value in self.headers.values()}
        for secret in sorted(filter(None, secrets), key=len, reverse=True):
            # A short key, such as "x", also occurs inside ordinary words.
            key = re.escape(secret)
            text = re.sub(key if len(secret) >= 6 else rf"\b{key}\b", "[hidden]", text)
        for value in filter(None, hidden):
            text = re.sub(re.escape(value), "[hidden]", text, flags=re.IGNORECASE)
        return storable(" ".join(text.split()))


@asynccontextmanager
async def post(
    target: Target, body: bytes | None, budget: Budget
) -> AsyncIterator[aiohttp.ClientResponse]:
    """A successful response. Leaving early closes the connection, which cancels the work.

    With no body, it is a GET.
    """
    try:
        async with await _send_until_accepted(target, body, budget) as response:
            yield response
    # `from None`, because aiohttp's errors hold the address.
    except TimeoutError:
        raise budget.expired() from None
    except aiohttp.ClientSSLError:
        raise ModelFailed("The server's TLS certificate or handshake is not valid.") from None
    except aiohttp.ClientHttpProxyError as error:
        raise ModelFailed(f"The proxy in HTTPS_PROXY answered {error.status}.") from None
    except aiohttp.ClientProxyConnectionError:
        raise ModelFailed("The proxy in HTTPS_PROXY could not be reached.") from None
    except aiohttp.ClientConnectorError as error:
        if PRIVATE in str(error.os_error):
            raise ModelFailed(f"The server is at {PRIVATE}.") from None
        raise ModelFailed("The server could not be reached.") from None
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError):
        raise ModelFailed("The connection to the server broke.") from None


async def _send_until_accepted(
    target: Target, body: bytes | None, budget: Budget
) -> aiohttp.ClientResponse:
    attempt = 0
    while True:
        attempt += 1
        try:
            response = await _send(target, body, budget)
        except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError) as error:
            # A server may close a pooled connection just as it is reused.
            if attempt > 1 or isinstance(error, aiohttp.ClientConnectorError):
                raise
            continue
        if 200 <= response.status < 300:
            return response
        async with response:
            refusal = await _refusal(target, response)
        if not isinstance(refusal, ModelBusy) or attempt == _ATTEMPTS or not budget.waits_if_busy:
            raise refusal
        wait = refusal.retry_after_seconds
        wait = 0.25 * 2**attempt if wait is None else wait
        if wait >= budget.remaining_seconds:
            raise refusal
        await asyncio.sleep(wait)


async def _send(target: Target, body: bytes | None, budget: Budget) -> aiohttp.ClientResponse:
    if (remaining := budget.remaining_seconds) <= 0:
        raise budget.expired()
    try:
        async with asyncio.timeout(remaining):
            route = await route_to(target.url, allow_private=target.allow_private)
        return await route.session.request(
            "GET" if body is None else "POST",
            route.url,
            data=body,
            headers={"Content-Type": "application/json", **target.headers, **route.headers},
            proxy=route.proxy,
            server_hostname=route.server_hostname,
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(total=remaining, ceil_threshold=math.inf),
        )
    except ValueError as error:
        if isinstance(error, aiohttp.ClientSSLError):
            raise
        raise ModelFailed("The server's address or key is malformed.") from None


async def _refusal(target: Target, response: aiohttp.ClientResponse) -> ModelError:
    detail = ""
    with suppress(ModelFailed):
        detail = target.redact(error_text(parse_json(await read_body(response, _MAX_ERROR_BYTES))))
    return refusal_of(response.status, detail, response.headers.get("Retry-After", ""))


def error_text(answer: Any) -> str:
    """The message in any of the shapes that servers give their errors."""
    match answer:
        case [{"error": _} as only]:  # Gemini
            return error_text(only)
        case {"error": {"message": str(message), "metadata": {"raw": str(raw)}}}:  # OpenRouter
            return f"{message}: {raw}"
    for key in ("error", "message", "detail"):
        if isinstance(answer, dict) and answer.get(key):
            answer = answer[key]
    if isinstance(answer, list):
        # Validation errors quote the whole request, which would blame every field in it.
        return " ".join(
            f"{each.get('loc')}: {each['msg']}"
            if isinstance(each, dict) and "msg" in each
            else json.dumps(each)
            for each in answer
        )
    return answer if isinstance(answer, str) else json.dumps(answer)


async def read_body(response: aiohttp.ClientResponse, limit: int = MAX_BODY_BYTES) -> bytes:
    body = bytearray()
    while chunk := await response.content.readany():
        body += chunk
        if len(body) > limit:
            raise too_much(limit)
    return bytes(body)


def too_much(limit: int) -> ModelFailed:
    return ModelFailed(f"The server sent more than {limit:,} bytes.")


def parse_json(data: bytes) -> Any:
    try:
        return from_json(data, cache_strings="keys")
    except ValueError:
        return _parse_leniently(data)


def _parse_leniently(data: bytes) -> Any:
    """Slower, which tells when it runs for each token. It takes broken UTF-8 and surrogates."""
    try:
        return json.loads(data.removeprefix(BOM_UTF8).decode(errors="replace"))
    except (ValueError, RecursionError):
        raise ModelFailed("The server's answer is not JSON.") from None
