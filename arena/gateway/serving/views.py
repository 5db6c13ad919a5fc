"""`/v1`: plain async views, as REST framework's would cost a trip to a thread."""

import asyncio
import logging
import random
import time
from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponseBase, JsonResponse

from arena.accounts.tokens import digest_of
from arena.core.errors import Refusal, Unavailable
from arena.gateway.keys import KEY_PREFIX, key_of_secret
from arena.gateway.models import Key
from arena.gateway.serving.admission import admit
from arena.gateway.serving.duels import answer_with_duel
from arena.gateway.serving.errors import GatewayError, error_body, error_response
from arena.gateway.serving.routing import (
    DUEL,
    is_champion,
    model_names,
    no_such_model,
    routes_for,
)
from arena.gateway.serving.schema import MAX_BODY_BYTES, parse_request
from arena.gateway.serving.single import SingleAnswer, when_request_ends
from arena.gateway.state.accounting import CLIENT_LEFT, Meter
from arena.gateway.state.freshness import attempt, in_background, knowledge, wait_briefly
from arena.gateway.state.table import DATABASE_AWAY, Table, current_table

logger = logging.getLogger(__name__)

View = Callable[..., Coroutine[Any, Any, HttpResponseBase]]

_PARSED_ON_THE_LOOP_BYTES = 256 * 2**10


def openai_route(method: str) -> Callable[[View], View]:
    """The view is given the routing table and the caller's key, and may raise a refusal."""

    def decorate(view: View) -> View:
        @wraps(view)
        async def guarded(request: HttpRequest, **arguments: str) -> HttpResponseBase:
            try:
                if request.method != method:
                    raise GatewayError(405, f"This route takes {method}.")
                return await view(request, *await _authenticate(request), **arguments)
            except Refusal as refusal:
                return error_response(refusal)

        vars(guarded).update(
            takes_no_session=True,
            max_body_bytes=MAX_BODY_BYTES,
            body_when_too_large=lambda detail: error_body(GatewayError(413, detail)),
        )
        return guarded

    return decorate


@openai_route("POST")
async def chat_completions(request: HttpRequest, table: Table, key: Key) -> HttpResponseBase:
    meter = Meter(key, table.providers_over_budget)
    when_request_ends(lambda: meter.close(CLIENT_LEFT))
    try:
        return await _complete(request.read(), table, meter)
    except Exception as error:
        meter.close(error.status if isinstance(error, Refusal) else 500)
        raise


@openai_route("GET")
async def models(
    request: HttpRequest, table: Table, key: Key, model: str | None = None
) -> HttpResponseBase:
    table = await current_table(read_after=time.monotonic())

    def described(name: str) -> dict[str, Any]:
        since = (table.routes[name].submission if name in table.routes else key).created_at
        created = int(since.timestamp())
        return {"id": name, "object": "model", "created": created, "owned_by": "ringside"}

    names = model_names(table, key)
    if model is None:
        return JsonResponse({"object": "list", "data": list(map(described, names))})
    if model not in names and not is_champion(model):
        raise no_such_model(model)
    return JsonResponse(described(model))


async def _complete(body: bytes, table: Table, meter: Meter) -> HttpResponseBase:
    await admit(meter.key)
    is_small = len(body) <= _PARSED_ON_THE_LOOP_BYTES
    asked = parse_request(body) if is_small else await asyncio.to_thread(parse_request, body)
    try:
        routes = routes_for(table, meter.key, asked)
        is_doubtful = asked.model == DUEL and len(routes) < 2
    except GatewayError:
        is_doubtful = True
    if is_doubtful:  # The model may have been deployed or approved a moment ago.
        table = await current_table(read_after=time.monotonic())
        routes = routes_for(table, table.keys.get(meter.key.digest, meter.key), asked)
    if asked.model == DUEL:
        return await answer_with_duel(asked, routes, meter)
    if asked.may_duel and is_champion(asked.model) and random.random() < table.duel_share:
        try:
            return await answer_with_duel(asked, routes, meter)
        except Refusal as refusal:
            logger.info("The champion answers in place of a duel: %s", refusal)
    answer = SingleAnswer(asked, routes, meter)
    return await (answer.stream() if asked.stream else answer.whole())


async def _authenticate(request: HttpRequest) -> tuple[Table, Key]:
    scheme, _, secret = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
    if scheme.lower() != "bearer" or not (secret := secret.strip()).startswith(KEY_PREFIX):
        message = f"Send a product's key as 'Authorization: Bearer {KEY_PREFIX}…'."
        raise GatewayError(401, message, code="invalid_api_key")
    table, digest = await current_table(), digest_of(secret)
    if digest not in table.keys and await _is_new(secret):
        table = await current_table(read_after=time.monotonic())
    if digest in table.keys:
        return table, table.keys[digest]
    if knowledge.away_since is not None:
        raise Unavailable(DATABASE_AWAY)
    raise GatewayError(401, "This key is unknown or revoked.", code="invalid_api_key")


async def _is_new(secret: str) -> bool:
    """One small query, so that wrong keys cannot keep the whole table being read."""
    if knowledge.away_since is not None:
        return False
    lookup = in_background(attempt(key_of_secret, secret))
    await wait_briefly(lookup)
    return lookup.done() and lookup.result() is not None
