"""Connection pools, the guard on private addresses, and the way through `HTTPS_PROXY`."""

import asyncio
import errno
import ipaddress
import os
import socket
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import aiohttp
from requests.utils import should_bypass_proxies

from inference.errors import ModelFailed

PRIVATE = "a private address, which is not allowed"
_NAT64 = ipaddress.ip_network("64:ff9b::/96")

_Pool = tuple[aiohttp.ClientSession, AsyncGenerator[aiohttp.ClientSession, None]]
_pools: dict[tuple[asyncio.AbstractEventLoop, bool], _Pool] = {}


@dataclass(frozen=True, repr=False)
class Route:
    session: aiohttp.ClientSession
    url: str
    proxy: str | None = None
    # Set where `url` holds an address in place of the server's name.
    server_hostname: str | None = None
    headers: dict[str, str] = field(default_factory=dict)


async def route_to(url: str, *, allow_private: bool) -> Route:
    if (proxy := _proxy_for(url)) is None:
        return Route(await _session(allow_private), url)
    # The proxy itself may well be private.
    session = await _session(True)
    if allow_private:
        return Route(session, url, proxy)
    # The proxy is given the address that was checked, as a name may resolve differently for it.
    parts = urlsplit(url)
    port = parts.port or 443
    address = await _public_address(str(parts.hostname), port)
    pinned = f"https://{address}:{port}{parts.path}{parts.query and '?'}{parts.query}"
    return Route(session, pinned, proxy, parts.hostname, {"Host": parts.netloc})


def _proxy_for(url: str) -> str | None:
    """aiohttp's `trust_env` would also send the passwords of ~/.netrc to submitters' hosts."""
    proxy = os.environ.get("https_proxy") or os.environ.get("HTTPS_PROXY")
    if not proxy or urlsplit(url).scheme != "https" or should_bypass_proxies(url, None):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


async def _public_address(host: str, port: int) -> str:
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except OSError:
        raise ModelFailed("The server could not be reached.") from None
    # IPv4 first, which every proxy can reach.
    for family, _, _, _, (address, *_) in sorted(found, key=lambda each: each[0]):
        if is_public(str(address)):
            return f"[{address}]" if family == socket.AF_INET6 else str(address)
    raise ModelFailed(f"The server is at {PRIVATE}.")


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
        raise OSError(errno.EACCES, PRIVATE)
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
