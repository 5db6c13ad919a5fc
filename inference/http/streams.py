"""Reads streamed responses: each chunk as it comes, or in batches while there are many streams.

A read costs much the same however many tokens it brings, and so does all that follows it.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

import aiohttp

from inference.errors import ModelTimedOut

BUSY_STREAMS = 100
BATCH_SECONDS = 0.04
# Streams wake in groups, which share a timer and keep a battle's two sides in step.
_GROUPS = 4
_SLOT_SECONDS = BATCH_SECONDS / _GROUPS


class OpenStreams:
    """Those of one event loop."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.count = 0
        self._loop = loop
        self._groups: dict[int, list[asyncio.Future[None]]] = {}

    @property
    def are_many(self) -> bool:
        return self.count > BUSY_STREAMS

    def next_batch(self) -> asyncio.Future[None]:
        slot = round(self._loop.time() / _SLOT_SECONDS) + _GROUPS
        if slot not in self._groups:
            self._groups[slot] = []
            self._loop.call_at(slot * _SLOT_SECONDS, self._wake, slot)
        due = self._loop.create_future()
        self._groups[slot].append(due)
        return due

    def _wake(self, slot: int) -> None:
        for due in self._groups.pop(slot):
            if not due.cancelled():
                due.set_result(None)


_by_loop: dict[asyncio.AbstractEventLoop, OpenStreams] = {}


@contextmanager
def counted_stream() -> Iterator[OpenStreams]:
    loop = asyncio.get_running_loop()
    streams = _by_loop.setdefault(loop, OpenStreams(loop))
    streams.count += 1
    try:
        yield streams
    finally:
        streams.count -= 1
        if not streams.count:
            del _by_loop[loop]


def read_arrived(response: aiohttp.ClientResponse) -> bytes:
    """What has come and is unread, even if the connection has broken since."""
    content = response.content
    if (error := content.exception()) is None:
        return content.read_nowait()
    # Some servers hang up after their last event, and aiohttp would raise before giving it.
    content.set_exception(None)  # type: ignore[arg-type]
    try:
        return content.read_nowait()
    finally:
        content.set_exception(error)


async def read_before(deadline: float | None, response: aiohttp.ClientResponse) -> bytes:
    """All that has come, as soon as there is any. It is empty at the stream's end."""
    try:
        async with asyncio.timeout_at(deadline) as timeout:
            return await response.content.readany()
    except TimeoutError:
        if timeout.expired():
            raise ModelTimedOut("The server stalled in the middle of its reply.") from None
        raise
