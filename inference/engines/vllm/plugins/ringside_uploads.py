"""vLLM loads adapters from its own disk, and a pod has no other way to be given one."""

import os
import re
import shutil
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

Step = Callable[..., Awaitable[Any]]

ROUTE = re.compile(
    r"/v1/adapters/([a-z0-9-]+)(?:/(adapter_config\.json|adapter_model\.safetensors))?"
)


class ReceiveAdapters:
    """ASGI middleware with the upload routes of Ringside's engine. It goes inside `RequireKey`."""

    def __init__(self, app: Step) -> None:
        self._app = app
        self._root = Path(os.environ["RINGSIDE_ADAPTER_UPLOADS"])

    async def __call__(self, scope: dict[str, Any], receive: Step, send: Step) -> None:
        found = ROUTE.fullmatch(scope["path"]) if scope["type"] == "http" else None
        if not found or scope["method"] != ("PUT" if found[2] else "DELETE"):
            await self._app(scope, receive, send)
            return
        if found[2]:
            await _save(receive, self._root / found[1] / found[2])
        else:
            shutil.rmtree(self._root / found[1], ignore_errors=True)
        await send({"type": "http.response.start", "status": 204})
        await send({"type": "http.response.body"})


async def _save(receive: Step, target: Path) -> None:
    """The file gets its name only once it is whole."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name("partial")
    with partial.open("wb") as file:
        while (message := await receive())["type"] == "http.request":
            file.write(message.get("body", b""))
            if not message.get("more_body"):
                break
    if message["type"] == "http.request":
        partial.replace(target)
