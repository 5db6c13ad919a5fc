"""An OpenAI-compatible server that does what a test tells it, for faults and load.

    with ScriptedServer() as server:
        server.script("slow", text="Hello there", tokens_per_second=5)

It also runs alone: `python -m tests.scripted_server --tokens-per-second 30`.
Its tokenizer makes one token of each character; it streams one word at a time.
"""

import argparse
import asyncio
import itertools
import json
import re
import socket
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from aiohttp import web


@dataclass(frozen=True)
class Script:
    text: str = "This is a scripted reply."
    texts: Sequence[str] = ()  # One for each candidate, in rotation.
    respond: Callable[[dict], str] | None = None  # From the request's body.
    only_for: str = ""  # A message without this text gets the usual reply.
    reasoning: str = ""
    tokens_per_second: float | None = None
    status: int = 200
    error: str = "Scripted failure."
    headers: dict | None = None
    hang: bool = False
    until: threading.Event | None = None  # It answers once this is set.
    trickle: bool = False  # Keep-alive comments, for ever.
    raw: Sequence[bytes] = ()  # Written as they are, in place of a completion.
    hangs_up: bool = False  # It drops the connection, and does not end its response.
    content_type: str = "text/event-stream"
    busy_times: float = 0
    retry_after: str = "0"
    fail_after: int | None = None  # An error event after this many words.
    rejects: Sequence[str] = ()
    context_characters: int | None = None  # A longer prompt is refused.
    ignores_n: bool = False
    strict_roles: bool = False  # Like Gemma's template: no system role, and the user first.
    chat_template: bool = True
    labels: Sequence[str] = ("LABEL_0",)
    logits: Callable[[object], Sequence[float]] = lambda item: [float(len(str(item)))]


@dataclass(frozen=True)
class Recorded:
    path: str
    body: dict
    headers: dict
    raw: bytes
    client_port: int


def last_text(body):
    if "chat_history" in body:
        return body["chat_history"][-1]["message"]
    return body["messages"][-1]["content"] if "messages" in body else body["prompt"]


def apply_template(messages):
    return "".join(f"<{each['role']}>{each['content']}\n" for each in messages) + "<assistant>"


READY_MADE = {
    "echo": Script(respond=last_text),
    "error": Script(status=500),
    "hang": Script(hang=True),
    "trickle": Script(trickle=True),
    "garbage": Script(raw=[b"data: \xff<html>not JSON\n\n"]),
    "busy": Script(busy_times=float("inf"), retry_after="3600"),
    "midstream-error": Script(fail_after=2),
}


class ScriptedServer:
    def __init__(self, port=0, default=None, record=True):
        self.requests = []
        self.active = 0
        self.cancelled = 0
        self._scripts = dict(READY_MADE)
        self._default = default or Script()
        self._record = record
        self._refused = Counter()
        self._replied = Counter()
        self._socket = socket.create_server(("127.0.0.1", port))
        self.port = self._socket.getsockname()[1]
        self.base_url = f"http://127.0.0.1:{self.port}/v1"

    def script(self, model, **behaviour):
        self._scripts[model] = Script(**behaviour)
        self._refused[model] = self._replied[model] = 0

    def function_url(self, model):
        return f"http://127.0.0.1:{self.port}/function/{model}"

    def __enter__(self):
        ready = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve(ready)], daemon=True)
        self._thread.start()
        assert ready.wait(60), "the scripted server did not start"
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    async def _serve(self, ready):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        app = web.Application(client_max_size=2**26)
        app.router.add_get("/{path:health|v1/models}", self._models)
        app.router.add_post("/function/{model}", self._handle)
        app.router.add_post("/{path:.*}", self._handle)
        runner = web.AppRunner(
            app, handler_cancellation=True, shutdown_timeout=0.05, access_log=None
        )
        await runner.setup()
        await web.SockSite(runner, self._socket, backlog=1024).start()
        ready.set()
        await self._stop.wait()
        await runner.cleanup()

    async def _models(self, request):
        return web.json_response({"data": [{"id": name} for name in self._scripts]})

    async def _handle(self, request):
        raw = await request.read()
        body = json.loads(raw)
        if self._record:
            port = request.transport.get_extra_info("peername")[1]
            self.requests.append(Recorded(request.path, body, dict(request.headers), raw, port))
        model = request.match_info.get("model") or body.get("model")
        script = self._scripts.get(model, self._default)
        if script.only_for and script.only_for not in last_text(body):
            script = self._default
        self.active += 1
        try:
            if script.hang:
                await asyncio.Event().wait()
            while script.until and not script.until.is_set():  # noqa: ASYNC110
                await asyncio.sleep(0.05)
            if (refusal := self._refusal(model, script, body)) is not None:
                return refusal
            return await self._answer(request, model, script, body)
        except (asyncio.CancelledError, ConnectionError):
            self.cancelled += 1
            raise asyncio.CancelledError from None
        finally:
            self.active -= 1

    def _refusal(self, model, script, body):
        if script.status != 200:
            return _error(script.status, script.error, script.headers)
        if self._refused[model] < script.busy_times:
            self._refused[model] += 1
            return _error(429, "Rate limit reached.", {"Retry-After": script.retry_after})
        for name in script.rejects:
            if name in body:
                hint = " Use 'max_completion_tokens' instead." if name == "max_tokens" else ""
                return _error(400, f"Unsupported parameter: '{name}'.{hint}")
        if script.context_characters and len(_prompt(body)) > script.context_characters:
            return _error(400, "This model's maximum context length is exceeded.")
        if script.strict_roles and "messages" in body:
            roles = zip(body["messages"], itertools.cycle(["user", "assistant"]))
            if any(message["role"] != role for message, role in roles):
                return _error(400, "Conversation roles must alternate user/assistant.")
        return None

    async def _answer(self, request, model, script, body):
        if script.raw or script.trickle:
            return await _send(request, script, _raw_chunks(script))
        if request.path == "/classify":
            return _classify(script, body)
        if request.path in ("/tokenize", "/detokenize", "/apply-template"):
            text = "".join(map(chr, body["tokens"])) if "tokens" in body else _prompt(body)
            tokens = list(map(ord, text))
            return web.json_response({"prompt": text, "tokens": tokens, "count": len(tokens)})
        count = 1 if script.ignores_n else body.get("n", 1)
        texts = [self._text(model, script, body) for _ in range(count)]
        if request.path.startswith("/function/"):
            return web.json_response({"model_output": texts[0]})
        if request.path not in ("/v1/completions", "/v1/chat/completions"):
            return _error(404, "No such route.")
        if body.get("stream"):
            return await _send(request, script, _events(script, body, texts))
        choices = [_choice(body, "message", *each, "stop") for each in enumerate(texts)]
        return web.json_response({"choices": choices, "usage": _usage(body, texts)})

    def _text(self, model, script, body):
        if script.respond:
            return script.respond(body)
        texts = script.texts or [script.text]
        self._replied[model] += 1
        return texts[(self._replied[model] - 1) % len(texts)]


def _error(status, message, headers=None):
    return web.json_response({"error": {"message": message}}, status=status, headers=headers)


def _prompt(body):
    if "messages" in body:
        return apply_template(body["messages"])
    return body.get("prompt", body.get("content"))


def _words(text):
    return re.findall(r"\s*\S+|\s+", text)


def _usage(body, texts):
    words = sum(len(_words(text)) for text in texts)
    return {"prompt_tokens": len(_prompt(body)), "completion_tokens": words}


def _choice(body, key, index, text, finish_reason=None):
    content = {key: {"content": text}} if "messages" in body else {"text": text}
    return {"index": index, "finish_reason": finish_reason, **content}


def _classify(script, body):
    chats = [item for item in body["input"] if item and isinstance(item[0], dict)]
    if chats and not script.chat_template:
        return _error(400, "This model has no chat template.")
    rows = [
        {"index": index, "labels": list(script.labels), "logits": list(script.logits(item))}
        for index, item in enumerate(body["input"])
    ]
    return web.json_response({"data": rows})


def event(payload):
    return f"data: {json.dumps(payload)}\n\n".encode()


async def _events(script, body, texts):
    if script.reasoning:
        yield event({"choices": [{"index": 0, "delta": {"reasoning_content": script.reasoning}}]})
    for position, words in enumerate(itertools.zip_longest(*map(_words, texts))):
        if position == script.fail_after:
            yield event({"error": {"message": script.error}})
            return
        if script.tokens_per_second:
            await asyncio.sleep(1 / script.tokens_per_second)
        for index, word in enumerate(words):
            if word:
                yield event({"choices": [_choice(body, "delta", index, word)]})
    for index in range(len(texts)):
        yield event({"choices": [_choice(body, "delta", index, "", "stop")]})
    yield event({"choices": [], "usage": _usage(body, texts)}) + b"data: [DONE]\n\n"


async def _raw_chunks(script):
    for chunk in script.raw:
        yield chunk
        await asyncio.sleep(0.001)
    while script.trickle:
        yield b": keep-alive\n\n"
        await asyncio.sleep(0.02)


async def _send(request, script, chunks):
    response = web.StreamResponse(headers={"Content-Type": script.content_type})
    await response.prepare(request)
    async for chunk in chunks:
        await response.write(chunk)
    if script.hangs_up:
        request.transport.close()
    return response


def main():
    parser = argparse.ArgumentParser(description="Serves scripted replies and prints its URL.")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--tokens-per-second", type=float)
    parser.add_argument("--words", type=int, default=60)
    options = parser.parse_args()
    text = " ".join(f"word{number}" for number in range(options.words))
    script = Script(text=text, tokens_per_second=options.tokens_per_second)
    with ScriptedServer(options.port, script, record=False) as server:
        print(server.base_url, flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    main()
