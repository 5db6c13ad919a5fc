"""A model whose every word is the time at which it was sent. The prompt says how many it sends."""

import asyncio
import json
import re
import time

TOKENS_PER_SECOND = 30
STAMP = re.compile(r"@(\d+\.\d{4})")


async def application(scope, receive, send) -> None:
    wanted = re.search(rb"Say (\d+) words", (await receive())["body"])
    headers = [(b"content-type", b"text/event-stream")]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    started = time.monotonic()
    for number in range(int(wanted[1]) if wanted else 1):
        await asyncio.sleep(started + number / TOKENS_PER_SECOND - time.monotonic())
        chunk = _event({"delta": {"content": f" @{time.monotonic():.4f}"}})
        await send({"type": "http.response.body", "body": chunk, "more_body": True})
    end = _event({"delta": {}, "finish_reason": "stop"}) + b"data: [DONE]\n\n"
    await send({"type": "http.response.body", "body": end})


def _event(choice: dict) -> bytes:
    return f"data: {json.dumps({'choices': [{'index': 0, **choice}]})}\n\n".encode()
