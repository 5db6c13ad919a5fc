"""A small chat page on the `openai` SDK. Now and then it shows two replies to choose from.

RINGSIDE_URL=http://127.0.0.1:8000 RINGSIDE_KEY=rsk_... python server.py
"""

import argparse
import json
import os
from collections.abc import Iterator
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import quote

import openai

SYSTEM = {"role": "system", "content": "You are a helpful assistant. Keep your answers short."}
FILES = {
    "/": ("index.html", "text/html"),
    "/chat.css": ("chat.css", "text/css"),
    "/chat.js": ("chat.js", "text/javascript"),
}
MAX_BODY_BYTES = 2**20


class Arena:
    """All that a product needs of Ringside. The key stays on the server."""

    def __init__(self, url: str, key: str, model: str) -> None:
        self.url, self.model = url.rstrip("/"), model
        self.client = openai.OpenAI(base_url=f"{self.url}/v1", api_key=key)

    def chat(self, messages: list[Any], user: str) -> Iterator[dict[str, Any]]:
        with self.client.chat.completions.create(
            model=self.model,
            messages=[SYSTEM, *messages],
            user=user,
            metadata={"may_duel": "true", "tags": "example"},
            stream=True,
        ) as stream:
            for chunk in stream:
                # A duel has two choices.
                for choice in chunk.choices:
                    yield {
                        "id": chunk.id,
                        "index": choice.index,
                        "text": choice.delta.content or "",
                    }

    def vote(self, completion_id: str, winner: str) -> Iterator[Any]:
        url = f"{self.url}/api/v1/completions/{quote(completion_id, safe='')}/vote/"
        yield self.client.post(url, body={"winner": winner}, cast_to=object)


class Handler(BaseHTTPRequestHandler):
    """Stands in for your own backend. It answers with one JSON object a line."""

    arena: Arena

    def do_GET(self) -> None:
        if self.path not in FILES:
            return self.send_error(404)
        name, content_type = FILES[self.path]
        self._begin(content_type)
        self.wfile.write(Path(__file__).with_name(name).read_bytes())
        return None

    def do_POST(self) -> None:
        # Otherwise any site that the user visits could spend the key.
        is_local = self.headers.get("Host", "").partition(":")[0] in ("127.0.0.1", "localhost")
        if not is_local or self.headers.get_content_type() != "application/json":
            return self.send_error(403)
        try:
            answer = self._answer()
        except (ValueError, KeyError, TypeError):
            return self.send_error(400, "The request is malformed or too large")
        self._begin("application/jsonl")
        # If the browser leaves, closing the stream cancels the generation.
        with closing(answer), suppress(ConnectionError):
            try:
                for line in answer:
                    self._send(line)
            except openai.APIError as error:
                said = error.body if isinstance(error.body, dict) else {}
                self._send({"error": said.get("message") or said.get("detail") or error.message})
        return None

    def _answer(self) -> Any:
        if not 0 < (length := int(self.headers["Content-Length"])) <= MAX_BODY_BYTES:
            raise ValueError(length)
        body = json.loads(self.rfile.read(length))
        if self.path == "/vote":
            return self.arena.vote(str(body["id"]), body["winner"])
        # A real product takes the user's id from its own session.
        return self.arena.chat(list(body["messages"]), body["user"])

    def _begin(self, content_type: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", f"{content_type}; charset=utf-8")
        self.end_headers()

    def _send(self, line: object) -> None:
        self.wfile.write(f"{json.dumps(line)}\n".encode())


def main() -> None:
    parser = argparse.ArgumentParser(description="A small chat page that Ringside answers.")
    parser.add_argument("--port", type=int, default=8100)
    parser.add_argument("--model", default="champion", help="`duel` shows two replies every time")
    options = parser.parse_args()
    if not (key := os.environ.get("RINGSIDE_KEY")):
        parser.error("set RINGSIDE_KEY to a product's key; `ringside demo` prints one")
    url = os.environ.get("RINGSIDE_URL", "http://127.0.0.1:8000")
    Handler.arena = Arena(url, key, options.model)
    with ThreadingHTTPServer(("127.0.0.1", options.port), Handler) as server:
        print(f"Chat at http://127.0.0.1:{server.server_port}", flush=True)
        with suppress(KeyboardInterrupt):
            server.serve_forever()


if __name__ == "__main__":
    main()
