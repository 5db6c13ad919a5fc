"""What both tasks serve: the key, OpenAI-shaped errors, the model's card and its tokenizer."""

import asyncio
import hmac
import json
import logging
import time
from dataclasses import dataclass, field
from typing import Any, TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError

from inference.engines.transformers.api.schemas import Body, DetokenizeBody, TokenizeBody, as_dicts
from inference.engines.transformers.errors import RequestRefused, first_line
from inference.engines.transformers.text.codec import TextCodec
from inference.engines.transformers.weights.lora import Adapter

logger = logging.getLogger(__name__)

MAX_BODY_BYTES = 4 * 2**20
SomeBody = TypeVar("SomeBody", bound=Body)


@dataclass(frozen=True)
class ServedModel:
    name: str
    codec: TextCodec
    max_length: int
    vocabulary_size: int
    adapters: dict[str, Adapter] = field(default_factory=dict)

    async def read(self, request: web.Request, schema: type[SomeBody]) -> SomeBody:
        try:
            body = schema.model_validate(json.loads(await request.read()))
        except ValidationError as error:
            raise _name_faults(error) from error
        except (ValueError, RecursionError) as error:
            raise RequestRefused(f"The body is not JSON: {first_line(error)}.") from error
        self.adapter_for(body.model)
        return body

    def adapter_for(self, model: str | None) -> Adapter | None:
        """None for the base itself."""
        if model is None or model == self.name:
            return None
        if model not in self.adapters:
            message = f"The model {model!r} is not served here."
            raise RequestRefused(message, status=404, code="model_not_found", param="model")
        return self.adapters[model]

    def check_tokens(self, tokens: list[int], param: str) -> None:
        if tokens and max(tokens) >= self.vocabulary_size:
            raise RequestRefused(
                f"Token {max(tokens)} is not in the model's vocabulary.", param=param
            )

    async def card(self, request: web.Request) -> web.Response:
        card = {
            "id": self.name,
            "object": "model",
            "created": int(time.time()),
            "owned_by": "ringside",
            "max_model_len": self.max_length,
        }
        adapters = [card | {"id": name, "parent": self.name} for name in self.adapters]
        return web.json_response({"object": "list", "data": [card, *adapters]})

    async def tokenize(self, request: web.Request) -> web.Response:
        body = await self.read(request, TokenizeBody)
        if body.messages:
            tokens = await asyncio.to_thread(
                self.codec.encode_chat,
                as_dicts(body.messages),
                add_generation_prompt=body.add_generation_prompt,
                add_special_tokens=body.add_special_tokens is True,
                variables=body.chat_template_kwargs,
                tools=body.offered_tools,
            )
        else:
            tokens = await asyncio.to_thread(
                self.codec.encode,
                body.prompt or "",
                add_special_tokens=body.add_special_tokens is not False,
            )
        return web.json_response(
            {"count": len(tokens), "max_model_len": self.max_length, "tokens": tokens}
        )

    async def detokenize(self, request: web.Request) -> web.Response:
        tokens = (await self.read(request, DetokenizeBody)).tokens
        self.check_tokens(tokens, "tokens")
        text = await asyncio.to_thread(self.codec.decode, tokens, skip_special_tokens=False)
        return web.json_response({"prompt": text})


def error_body(refusal: RequestRefused) -> dict[str, Any]:
    kinds = {401: "authentication_error", 429: "rate_limit_error", 500: "server_error"}
    kind = kinds.get(refusal.status, "invalid_request_error")
    return {
        "error": {
            "message": str(refusal),
            "type": kind,
            "param": refusal.param,
            "code": refusal.code,
        }
    }


def build_app(served: ServedModel, routes: list[web.RouteDef], key: str) -> web.Application:
    expected = f"Bearer {key}".encode()

    @web.middleware
    async def demand_key(request: web.Request, handler: Handler) -> web.StreamResponse:
        given = request.headers.get("Authorization", "").encode(errors="replace")
        if request.path != "/health" and not hmac.compare_digest(given, expected):
            raise RequestRefused(
                "The API key is missing or wrong.", status=401, code="invalid_api_key"
            )
        return await handler(request)

    app = web.Application(middlewares=[_shape_errors, demand_key], client_max_size=MAX_BODY_BYTES)
    app.router.add_get("/health", _health)
    app.router.add_get("/v1/models", served.card)
    app.router.add_post("/tokenize", served.tokenize)
    app.router.add_post("/detokenize", served.detokenize)
    app.add_routes(routes)
    return app


async def _health(request: web.Request) -> web.Response:
    return web.json_response({"status": "ok"})


@web.middleware
async def _shape_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except RequestRefused as error:
        refusal = error
    except web.HTTPError as error:
        refusal = RequestRefused(error.text or error.reason, status=error.status)
    except Exception as error:
        logger.exception("%s failed", request.path)
        refusal = RequestRefused(f"The server failed: {first_line(error)}.", status=500)
    headers = {"Retry-After": "1"} if refusal.status == 429 else None
    return web.json_response(error_body(refusal), status=refusal.status, headers=headers)


def _name_faults(error: ValidationError) -> RequestRefused:
    faults: dict[str, str] = {}
    for fault in error.errors():
        unknown = fault["type"] == "extra_forbidden"
        name = str(fault["loc"][0]) if fault["loc"] else "body"
        place = ".".join(str(part) for part in fault["loc"] if "[" not in str(part)) or name
        faults.setdefault(name, f"{place}: {'unsupported parameter' if unknown else fault['msg']}")
    return RequestRefused("; ".join(faults.values()), param=next(iter(faults)))
