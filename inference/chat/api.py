"""Requests to a model server's routes, and what each server has taught us about itself."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeVar

from inference.chat.recipes import Server
from inference.chat.request import Layout
from inference.chat.transport import Budget, Target, parse_json, post, read_body
from inference.errors import ModelFailed, RequestRejected

T = TypeVar("T")

_SURPRISES = (LookupError, TypeError, ValueError, AttributeError, OverflowError)


@dataclass
class ServerQuirks:
    """Learned from refusals, so that each costs one request in a process's life."""

    layout: Layout = Layout.NATURAL
    # For each set of parameters, since a field may be refused only in the company of another.
    unsupported: dict[str, set[str]] = field(default_factory=dict)
    labels: list[str] | None = None


@lru_cache(maxsize=1024)
def quirks_of(server: Server) -> ServerQuirks:
    return ServerQuirks()


def target_of(server: Server, path: str) -> Target:
    """`/v1` in `path` stands for the base URL, whatever that ends in."""
    base, _, query = server.base_url.partition("?")
    base = base.rstrip("/")
    if path.startswith("/v1/"):
        url = base + path.removeprefix("/v1")
    else:
        url = base.removesuffix("/v1") + path
    headers = {"Authorization": f"Bearer {server.api_key}"} if server.api_key else {}
    if server.api_key and (server.preset == "azure" or "api-version=" in query):
        headers["Api-Key"] = server.api_key
    headers |= {name.title(): value for name, value in server.headers}
    return Target(f"{url}?{query}" if query else url, headers, server.api_key, server.allow_private)


def priority_of(server: Server, budget: Budget) -> dict[str, int]:
    # vLLM refuses a priority unless it was started with priority scheduling.
    return {"priority": 10} if budget.background and server.dialect == "transformers" else {}


async def call(server: Server, path: str, body: dict[str, Any], budget: Budget) -> Any:
    data = json.dumps({"model": server.model, **body}).encode()
    async with post(target_of(server, path), data, budget) as response:
        return parse_json(await read_body(response))


@dataclass(frozen=True)
class expecting:  # noqa: N801 (named like contextlib's classes)
    """Turns a surprise in the shape of an answer into a failure of the model."""

    what: str

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, _SURPRISES):
            raise ModelFailed(f"The server's answer is not {self.what}.") from None


async def with_accepted_layout(server: Server, attempt: Callable[[Layout], Awaitable[T]]) -> T:
    """Tries plainer arrangements of the messages until the chat template takes one."""
    quirks = quirks_of(server)
    refusals = []
    for layout in Layout:
        if layout.value >= quirks.layout.value:
            try:
                result = await attempt(layout)
            except RequestRejected as refusal:
                if not refuses_layout(refusal):
                    raise
                refusals.append(refusal)
            else:
                quirks.layout = max(quirks.layout, layout, key=lambda each: each.value)
                return result
    raise refusals[0]


def refuses_layout(refusal: RequestRejected) -> bool:
    words = ("role", "system", "alternat", "template", "first message", "user message", "developer")
    return any(word in refusal.detail.lower() for word in words)


async def all_or_none(calls: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Like `gather`, but the first failure cancels the rest."""
    tasks = [asyncio.create_task(each) for each in calls]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
