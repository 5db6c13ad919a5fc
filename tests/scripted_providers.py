"""A server for each preset, with the routes, keys, lists, streams and refusals that it documents.

    with scripted_provider("mistral") as server:
        print(server.base_url, KEY, server.models)

Every one takes `KEY`, and answers `REPLY` with 1,000 tokens in and 500 out.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

KEY = "sk-right-0123456789abcdef"
REPLY = "The lamp is lit."
FLAGGED = "something that moderation flags"
CONTEXT_CHARACTERS = 40_000
USAGE = {"prompt_tokens": 1000, "completion_tokens": 500, "total_tokens": 1500}
COMMON = {"model", "messages", "stream", "stream_options", "max_tokens", "temperature", "top_p"}
COMMON |= {"stop", "n", "tools", "tool_choice", "response_format", "reasoning_effort"}
PENALTIES = {"presence_penalty", "frequency_penalty"}


class Refused(Exception):
    pass


class OpenAI:
    path = "/v1"
    models = ("gpt-4.1", "gpt-4o-mini", "o4-mini")
    not_for_chat = ("text-embedding-3-small", "whisper-1", "tts-1", "omni-moderation-latest")
    # None, where it ignores the fields that it does not know.
    fields = COMMON | PENALTIES | {"seed", "max_completion_tokens"}
    wrong_key = 401, "Incorrect API key provided: {masked}."
    wrong_model = 404, "The model `{model}` does not exist or you do not have access to it."
    wrong_field = 400, "Unrecognized request argument supplied: {field}"
    wrong_n = None
    no_credit = 429, "You exceeded your current quota, please check your plan and billing details."
    too_long = (
        400,
        "Input tokens exceed the configured limit. Please reduce the length of the messages.",
    )
    keep_alive = b""

    def __init__(self):
        self.key, self.has_credit, self.bodies = KEY, True, []

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        self.base_url = f"http://127.0.0.1:{self._server.server_port}{self.path}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, url, headers, body):
        """A JSON value, or the bytes of a stream."""
        route = urlsplit(self.path).path.rstrip("/") + ("/chat/completions" if body else "/models")
        if url.path != route:
            self.refuse((404, "Invalid URL."))
        self.authenticate(url, headers, body)
        if body is None:
            return self.listing(parse_qs(url.query))
        self.bodies.append(body)
        if body["model"] not in self.models:
            self.refuse(self.wrong_model, model=body["model"])
        if not self.has_credit:
            self.refuse(self.no_credit)
        for field in sorted(body.keys() - (self.fields or body.keys())):
            self.refuse(self.wrong_field, field=field)
        if self.wrong_n and body.get("n", 1) > 1:
            self.refuse(self.wrong_n)
        if len(json.dumps(body["messages"])) > CONTEXT_CHARACTERS and self.too_long:
            self.refuse(self.too_long)
        self.check(body)
        events = (f"data: {json.dumps(chunk)}\n\n".encode() for chunk in self.chunks(body))
        return self.keep_alive + b"".join(events) + b"data: [DONE]\n\n"

    def refuse(self, refusal, **values):
        status, message = refusal
        raise Refused(status, self.error(status, message.format(**values)))

    def error(self, status, message):
        return {"error": {"message": message, "type": "invalid_request_error", "param": None}}

    def authenticate(self, url, headers, body):
        self.require_key(headers.get("Authorization", "").removeprefix("Bearer "))

    def require_key(self, key):
        if key != self.key:
            self.refuse(self.wrong_key, masked=f"{key[:8]}{'*' * 12}{key[-4:]}")

    def listing(self, query):
        return {"object": "list", "data": [*map(self.card, self.models + self.not_for_chat)]}

    def card(self, name):
        return {"id": name, "object": "model"}

    def check(self, body):
        if body["model"] == "o4-mini" and "max_tokens" in body:
            hint = "Use 'max_completion_tokens' instead."
            self.refuse((400, f"Unsupported parameter: 'max_tokens' is not supported. {hint}"))
        if body["model"] == "o4-mini" and body.get("temperature", 1) != 1:
            self.refuse((400, "Unsupported value: 'temperature' does not support this value."))

    def chunks(self, body):
        for word in REPLY.split(" "):
            yield {"choices": [{"index": 0, "delta": {"content": f"{word} "}}]}
        yield from self.ending(body, {"index": 0, "delta": {}, "finish_reason": "stop"})

    def ending(self, body, choice):
        yield {"choices": [choice]}
        if body.get("stream_options", {}).get("include_usage"):
            yield {"choices": [], "usage": USAGE}


class Anthropic(OpenAI):
    models = tuple(f"claude-sonnet-{number:02}" for number in range(25))
    not_for_chat = ()
    fields = None
    wrong_key = 401, "Invalid Anthropic API Key"
    wrong_model = 404, "model: {model}"
    too_long = 400, "prompt is too long: 210000 tokens > 200000 maximum"
    wrong_n = 400, "n: Input should be 1"
    no_credit = 400, "Your credit balance is too low to access the Anthropic API."

    def authenticate(self, url, headers, body):
        if body:
            return super().authenticate(url, headers, body)
        if "anthropic-version" not in headers:
            self.refuse((400, "anthropic-version: header is required"))
        return self.require_key(headers.get("x-api-key", ""))

    def listing(self, query):
        shown = self.models[: int(query.get("limit", [20])[0])]
        cards = [{"id": name, "capabilities": {"batch": {"supported": True}}} for name in shown]
        return {"data": cards, "has_more": shown != self.models, "last_id": shown[-1]}

    def check(self, body):
        if {"temperature", "top_p"} <= body.keys():
            self.refuse((400, "`temperature` and `top_p` cannot both be specified for this model."))
        if any(word.isspace() for word in body.get("stop", ())):
            self.refuse((400, "stop_sequences: each stop sequence must contain non-whitespace"))


class Gemini(OpenAI):
    path = "/v1beta/openai/"
    models = ("gemini-2.5-flash", "gemini-2.5-flash-lite", "gemini-2.5-pro")
    not_for_chat = ("gemini-embedding-001", "imagen-4.0-generate-001", "veo-3.0-generate-001")
    fields = COMMON | {"extra_body", "max_completion_tokens", "presence_penalty"}
    wrong_key = 400, "API key not valid. Please pass a valid API key."
    wrong_model = 404, "models/{model} is not found for API version v1main."
    wrong_field = 400, 'Invalid JSON payload received. Unknown name "{field}": Cannot find field.'
    wrong_n = 400, "Only one candidate can be specified in the current model"
    too_long = 400, "The input token count (9) exceeds the maximum number of tokens allowed (8)."

    def chunks(self, body):
        marked = {"extra_content": {"google": {"thought": True}}}
        for delta in ({"content": "<thought>Hm."} | marked, {"content": "</thought>"}):
            yield {"choices": [{"index": 0, "delta": delta}]}
        yield from super().chunks(body)

    def error(self, status, message):
        return [{"error": {"code": status, "message": message, "status": "INVALID_ARGUMENT"}}]

    def card(self, name):
        return super().card(f"models/{name}")

    def ending(self, body, choice):
        """Its thinking is in the total alone."""
        yield {"choices": [choice], "usage": USAGE | {"completion_tokens": 5}}


class Azure(OpenAI):
    path = "/openai/v1/"
    models = ("our-deployment",)
    wrong_key = 401, "Access denied due to invalid subscription key or wrong API endpoint."
    wrong_model = 404, "The API deployment for this resource does not exist."

    def authenticate(self, url, headers, body):
        self.require_key(headers.get("api-key") or headers.get("Authorization", "")[7:])

    def check(self, body):
        if FLAGGED in str(body["messages"]):
            self.refuse((400, "The prompt triggered Azure OpenAI's content management policy."))

    def chunks(self, body):
        yield {"choices": [], "prompt_filter_results": [{"prompt_index": 0}]}
        yield from super().chunks(body)


class DatedAzure(Azure):
    path = "/openai/deployments/our-deployment?api-version=2024-10-21"

    def authenticate(self, url, headers, body):
        if parse_qs(url.query).get("api-version") != ["2024-10-21"]:
            self.refuse((404, "Resource not found"))
        self.require_key(headers.get("api-key", ""))


class OpenRouter(OpenAI):
    path = "/api/v1"
    models = ("meta-llama/llama-4-scout", "openrouter/auto", "qwen/qwen3-32b")
    not_for_chat = ()
    fields = None
    wrong_key = 401, "User not found."
    wrong_model = 400, "{model} is not a valid model ID"
    no_credit = 402, "Insufficient credits."
    keep_alive = b": OPENROUTER PROCESSING\n\n"

    def authenticate(self, url, headers, body):
        if body:  # Its list is public.
            super().authenticate(url, headers, body)

    def card(self, name):
        read, written = ("-1", "-1") if name.endswith("auto") else ("0.0000001", "0.0000003")
        return {
            "id": name,
            "pricing": {"prompt": read, "completion": written},
            "architecture": {
                "input_modalities": ["text", "image"] if "scout" in name else ["text"]
            },
            "supported_parameters": ["temperature", "tools", "response_format"],
        }

    def check(self, body):
        if FLAGGED in str(body["messages"]):
            message = "This model requires moderation. Your input was flagged for violence."
            about = {"reasons": ["violence"], "flagged_input": FLAGGED}
            raise Refused(403, {"error": {"code": 403, "message": message, "metadata": about}})

    def ending(self, body, choice):
        yield {"choices": [choice], "usage": USAGE | {"cost": 0.125}}


class Groq(OpenAI):
    path = "/openai/v1"
    models = ("llama-3.1-8b-instant", "llama-3.3-70b-versatile", "openai/gpt-oss-20b")
    not_for_chat = ("whisper-large-v3", "playai-tts")
    wrong_key = 401, "Invalid API Key"
    wrong_field = 400, "property '{field}' is unsupported"
    wrong_n = 400, "'n' : number must be at most 1"
    too_long = 413, "Request too large for model on tokens per minute (TPM): Limit 6000."

    def ending(self, body, choice):
        yield {"choices": [choice], "x_groq": {"usage": USAGE}}


class Mistral(OpenAI):
    models = ("magistral-medium-latest", "mistral-large-latest", "mistral-small-latest")
    not_for_chat = ("mistral-ocr-latest",)
    fields = (COMMON | PENALTIES | {"random_seed", "safe_prompt"}) - {"stream_options"}
    wrong_key = 401, "Unauthorized"
    wrong_model = 400, "Invalid model: {model}"
    wrong_field = 422, "{field}"
    no_credit = 429, "Requests rate limit exceeded"

    def error(self, status, message):
        if status == 422:
            fault = {"loc": ["body", message], "msg": "Extra inputs are not permitted"}
            message = {"detail": [fault | {"type": "extra_forbidden"}]}
        return {"object": "error", "message": message}

    def card(self, name):
        chats = name in self.models
        return {"id": name, "capabilities": {"completion_chat": chats, "function_calling": chats}}

    def ending(self, body, choice):
        yield {"choices": [choice], "usage": USAGE}


class DeepSeek(OpenAI):
    path = ""
    models = ("deepseek-chat", "deepseek-reasoner")
    not_for_chat = ()
    fields = None
    wrong_key = 401, "Authentication Fails, Your api key: {masked} is invalid"
    wrong_model = 400, "Model Not Exist"
    wrong_n = 400, "Invalid n value (currently only n = 1 is supported)"
    no_credit = 402, "Insufficient Balance"
    keep_alive = b": keep-alive\n\n"

    def chunks(self, body):
        yield {"choices": [{"index": 0, "delta": {"content": None, "reasoning_content": "Hm."}}]}
        yield from super().chunks(body)


class Ollama(OpenAI):
    models = ("llama3.2:latest", "qwen3:8b")
    not_for_chat = ("nomic-embed-text:latest",)
    fields = None
    wrong_model = 404, "model '{model}' not found"
    too_long = None  # It cuts the prompt, and says nothing.

    def authenticate(self, url, headers, body):
        """A local server ignores the key."""


SERVERS = {
    kind.__name__.lower(): kind
    for kind in (OpenAI, Anthropic, Gemini, Azure, OpenRouter, Groq, Mistral, DeepSeek, Ollama)
}


def scripted_provider(preset):
    return SERVERS[preset]()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, url = 200, urlsplit(self.path)
        try:
            answer = self.server.provider.answer(url, self.headers, json.loads(raw or "null"))
        except Refused as refusal:
            status, answer = refusal.args
        is_stream = isinstance(answer, bytes)
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if is_stream else "application/json")
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(answer if is_stream else json.dumps(answer).encode())

    def do_GET(self):
        self.do_POST()

    def log_message(self, *_):
        pass
