"""The baseline for streams: a WebSocket that passes on two models' tokens, and does no more."""

import asyncio
import json
import os
from functools import cache

import aiohttp


@cache
def _session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))


async def application(scope, receive, send) -> None:
    if scope["type"] == "http":
        await send({"type": "http.response.start", "status": 200})
        return await send({"type": "http.response.body"})

    async def relay(text: str) -> None:
        body = {"messages": [{"role": "user", "content": text}], "stream": True}
        async with _session().post(f"{os.environ['MODEL_URL']}/chat/completions", json=body) as sse:
            async for line in sse.content:
                if line.startswith(b"data: {"):
                    delta = json.loads(line[6:])["choices"][0]["delta"]
                    await send({"type": "websocket.send", "text": delta.get("content", "")})

    await receive()
    await send({"type": "websocket.accept"})
    while text := (await receive()).get("text"):
        prompt = json.loads(text)["text"]
        await asyncio.gather(relay(prompt), relay(prompt))
        await send({"type": "websocket.send", "text": 'data-phase="voting"'})
    return None
