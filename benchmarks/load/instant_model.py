"""A model that takes no time: 100 tokens at once, or a millisecond apart if the prompt says so."""

import asyncio
import json

TOKENS = 100
PACED = "Take your time."
_HEAD = {"id": "chatcmpl-1", "created": 1, "model": "instant"}
_USAGE = {"prompt_tokens": 200, "completion_tokens": TOKENS, "total_tokens": 200 + TOKENS}


def _event(choices: list[dict], **fields: object) -> bytes:
    chunk = {**_HEAD, "object": "chat.completion.chunk", "choices": choices, **fields}
    return f"data: {json.dumps(chunk)}\n\n".encode()


_WORDS = [f" word{number}" for number in range(TOKENS)]
_EVENTS = [_event([{"index": 0, "delta": {"content": word}}]) for word in _WORDS]
_END = _event([{"index": 0, "delta": {}, "finish_reason": "stop"}])
_END += _event([], usage=_USAGE) + b"data: [DONE]\n\n"
_CHOICE = {"index": 0, "message": {"role": "assistant", "content": "".join(_WORDS)}}
_WHOLE = json.dumps(
    {**_HEAD, "object": "chat.completion", "usage": _USAGE}
    | {"choices": [_CHOICE | {"finish_reason": "stop"}]}
).encode()


async def application(scope, receive, send) -> None:
    body, more = b"", True
    while more:
        message = await receive()
        body, more = body + message.get("body", b""), message.get("more_body")
    streams = json.loads(body or "{}").get("stream")
    headers = [(b"content-type", b"text/event-stream" if streams else b"application/json")]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    is_paced = PACED.encode() in body
    for event in _EVENTS if streams else ():
        await send({"type": "http.response.body", "body": event, "more_body": True})
        if is_paced:
            await asyncio.sleep(0.001)
    await send({"type": "http.response.body", "body": _END if streams else _WHOLE})
