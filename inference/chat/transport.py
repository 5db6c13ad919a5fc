"""Pooled HTTP with a deadline, bounded answers and errors that reveal no address or key."""

import asyncio
import errno
import ipaddress
import json
import math
import re
import socket
import time
from codecs import BOM_UTF8
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

import aiohttp

from inference.errors import ModelBusy, ModelError, ModelFailed, ModelTimedOut, RequestRejected
from inference.validation import storable

MAX_BODY_BYTES = 8 * 2**20
_MAX_ERROR_BYTES = 16 * 2**10
_ATTEMPTS = 4
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_PRIVATE = "a private address, which is not allowed"

_Pool = tuple[aiohttp.ClientSession, AsyncGenerator[aiohttp.ClientSession, None]]
_pools: dict[tuple[asyncio.AbstractEventLoop, bool], _Pool] = {}


@dataclass(frozen=True)
class Budget:
    """The time that all the requests behind one reply share, and their priority."""

    timeout_seconds: float
    background: bool = False
    started: float = field(default_factory=time.monotonic)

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

    def redact(self, text: str) -> str:
        """A server's own words, made fit to show: providers quote keys and hosts in errors."""
        parts = urlsplit(self.url)
        text = re.sub(r"\w{1,16}://\S+|\S{0,200}\*{3,}\S*", "[hidden]", text[:_MAX_ERROR_BYTES])
        hidden = [parts.netloc, parts.hostname, parts.query, parts.path.rstrip("/")]
        if self.secret:
            # A short key, such as "x", also occurs inside ordinary words.
            key = re.escape(self.secret)
            text = re.sub(key if len(self.secret) >= 6 else rf"\b{key}\b", "[hidden]", text)
        for value in filter(None, hidden):
            text = re.sub(re.escape(value), "[hidden]", text, flags=re.IGNORECASE)
        return storable(" ".join(text.split()))


def is_public(host: str) -> bool:
    address = ipaddress.ip_address(host)
    if isinstance(address, ipaddress.IPv6Address):
        if address in _NAT64:
            return is_public(str(ipaddress.IPv4Address(address.packed[-4:])))
        if inner := address.ipv4_mapped or address.sixtofour:
            return is_public(str(inner))
        if address.is_site_local:
            return False
    return address.is_global and not (address.is_multicast or address.is_reserved)


def _public_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    # Checked on the address being dialled, so a name cannot resolve differently afterwards.
    family, kind, protocol, _, (host, *_) = address
    if not is_public(str(host)):
        raise OSError(errno.EACCES, _PRIVATE)
    return socket.socket(family, kind, protocol)


async def _session(allow_private: bool) -> aiohttp.ClientSession:
    key = (asyncio.get_running_loop(), allow_private)
    if key not in _pools:
        keeper = _keep_session(key)
        _pools[key] = (await anext(keeper), keeper)
    return _pools[key][0]


async def _keep_session(
    key: tuple[asyncio.AbstractEventLoop, bool],
) -> AsyncGenerator[aiohttp.ClientSession, None]:
    """A loop closes its suspended generators as it shuts down, and with this one its session."""
    connector = aiohttp.TCPConnector(
        limit=0,
        keepalive_timeout=4,  # uvicorn and llama-server drop idle connections after five.
        socket_factory=None if key[1] else _public_socket,
    )
    async with aiohttp.ClientSession(
        connector=connector, cookie_jar=aiohttp.DummyCookieJar()
    ) as session:
        try:
            yield session
        finally:
            del _pools[key]


@asynccontextmanager
async def post(
    target: Target, body: bytes, budget: Budget
) -> AsyncIterator[aiohttp.ClientResponse]:
    """A successful response. Leaving early closes the connection, which cancels the work."""
    try:
        async with await _send_until_accepted(target, body, budget) as response:
            yield response
    # `from None`, because aiohttp's errors hold the address.
    except TimeoutError:
        raise budget.expired() from None
    except aiohttp.ClientSSLError:
        raise ModelFailed("The server's TLS certificate or handshake is not valid.") from None
    except aiohttp.ClientConnectorError as error:
        if _PRIVATE in str(error.os_error):
            raise ModelFailed(f"The server is at {_PRIVATE}.") from None
        raise ModelFailed("The server could not be reached.") from None
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError):
        raise ModelFailed("The connection to the server broke.") from None


async def _send_until_accepted(
    target: Target, body: bytes, budget: Budget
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
        if not isinstance(refusal, ModelBusy) or attempt == _ATTEMPTS:
            raise refusal
        wait = refusal.retry_after_seconds
        wait = 0.25 * 2**attempt if wait is None else wait
        if wait >= budget.remaining_seconds:
            raise refusal
        await asyncio.sleep(wait)


async def _send(target: Target, body: bytes, budget: Budget) -> aiohttp.ClientResponse:
    session = await _session(target.allow_private)
    if (remaining := budget.remaining_seconds) <= 0:
        raise budget.expired()
    try:
        return await session.post(
            target.url,
            data=body,
            headers={"Content-Type": "application/json", **target.headers},
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(total=remaining, ceil_threshold=math.inf),
        )
    except ValueError as error:
        if isinstance(error, aiohttp.ClientSSLError):
            raise
        raise ModelFailed("The server's address or key is malformed.") from None


async def _refusal(target: Target, response: aiohttp.ClientResponse) -> ModelError:
    status = response.status
    if 300 <= status < 400:
        return ModelFailed(f"The server answered with a redirect ({status}); give its final URL.")
    if status in (401, 403):
        return ModelFailed(f"The server refused the credentials ({status}).")
    detail = ""
    with suppress(ModelFailed):
        detail = target.redact(error_text(parse_json(await read_body(response, _MAX_ERROR_BYTES))))
    message = f"The server answered {status}" + (f": {detail[:300]}" if detail else ".")
    if status in (429, 503, 529):
        return ModelBusy(message, _retry_after_seconds(response.headers.get("Retry-After", "")))
    # llama.cpp answers 500 when a chat template refuses the messages.
    if status in (400, 422) or (status == 500 and re.search("(?i)template|jinja|role", detail)):
        return RequestRejected(message, detail)
    return ModelFailed(message)


def _retry_after_seconds(header: str) -> float | None:
    try:
        seconds = float(header)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(header).timestamp() - time.time()
        except (ValueError, OverflowError):
            return None
    return max(seconds, 0.0) if math.isfinite(seconds) else None


def error_text(answer: Any) -> str:
    """The message in any of the shapes that servers give their errors."""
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
        return json.loads(data.removeprefix(BOM_UTF8).decode(errors="replace"))
    except (ValueError, RecursionError):
        raise ModelFailed("The server's answer is not JSON.") from None
