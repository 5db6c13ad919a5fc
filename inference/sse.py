"""The framing of server-sent events."""

from codecs import BOM_UTF8

from inference.errors import ModelFailed
from inference.transport import too_much

_MAX_LINE_BYTES = 2**20


class EventSplitter:
    """Finds each event's data, however the stream was cut into chunks."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._received = 0
        self._pending = b""
        self._data: list[bytes] = []

    def feed(self, chunk: bytes) -> list[bytes]:
        """The events that this chunk completes. An empty chunk is the end of the stream."""
        self._received += len(chunk)
        if self._received > self._max_bytes:
            raise too_much(self._max_bytes)
        *lines, self._pending = (self._pending + (chunk or b"\n\n")).split(b"\n")
        if len(self._pending) > _MAX_LINE_BYTES:
            raise ModelFailed(f"The server sent a line of over {_MAX_LINE_BYTES:,} bytes.")
        events = []
        for line in lines:
            if not line or line.isspace():
                if any(self._data):
                    events.append(b"\n".join(self._data))
                self._data.clear()
                continue
            name, _, value = line.removeprefix(BOM_UTF8).partition(b":")
            if name == b"data":
                self._data.append(value.strip())
            elif name == b"error":  # Older llama.cpp servers.
                self._data.append(b'{"error":' + value + b"}")
        return events
