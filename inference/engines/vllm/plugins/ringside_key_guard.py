"""vLLM asks for its key under /v1, but not at /invocations, which generates text just the same."""

import hmac
import os
from collections.abc import Awaitable, Callable
from typing import Any

Step = Callable[..., Awaitable[Any]]


class RequireKey:
    """ASGI middleware that asks for the key on every route but the health check."""

    def __init__(self, app: Step) -> None:
        self._app = app
        self._expected = f"Bearer {os.environ['VLLM_API_KEY']}".encode()

    async def __call__(self, scope: dict[str, Any], receive: Step, send: Step) -> None:
        if scope["type"] == "lifespan" or scope["path"] == "/health" or self._has_key(scope):
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            headers = [(b"content-type", b"application/json")]
            await send({"type": "http.response.start", "status": 401, "headers": headers})
            await send({"type": "http.response.body", "body": b'{"error": "Unauthorized"}'})

    def _has_key(self, scope: dict[str, Any]) -> bool:
        sent = dict(scope["headers"]).get(b"authorization", b"")
        return hmac.compare_digest(sent, self._expected)
