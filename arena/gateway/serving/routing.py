"""Which models a request goes to, and with what recipe."""

from dataclasses import replace

from arena.gateway.models import Key
from arena.gateway.serving.errors import GatewayError
from arena.gateway.serving.schema import CompletionRequest
from arena.gateway.state.table import Route, Table
from inference.chat.params import MAX_OUTPUT_TOKENS
from inference.chat.recipes import Blend, Recipe, ServedModel
from ratings.formats.labels import fold

CHAMPION, DUEL = "champion", "duel"


def is_champion(model: str) -> bool:
    return model.partition(":")[0] == CHAMPION


def model_names(table: Table, key: Key) -> list[str]:
    routes = table.routes_of(key)
    tags = [t for t, name in table.champions.items() if t and isinstance(t, str) and name in routes]
    return [CHAMPION, DUEL, *(f"{CHAMPION}:{tag}" for tag in sorted(tags)), *routes]


def no_such_model(model: str) -> GatewayError:
    message = f"There is no model '{model[:200]}' that this key may use; see /v1/models."
    return GatewayError(404, message, code="model_not_found", param="model")


def routes_for(table: Table, key: Key, asked: CompletionRequest) -> list[Route]:
    """Those that can take the request, in the order in which they are tried."""
    routes = table.routes_of(key)
    if asked.model in routes:
        ranked = [routes[asked.model]]
    elif is_champion(asked.model) or asked.model == DUEL:
        seats: tuple[str | int, ...] = (fold(asked.model.partition(":")[2]), "", key.pk)
        seated = [name for seat in seats if (name := table.champions.get(seat, "")) in routes]
        ranked = [routes[name] for name in dict.fromkeys([*seated, *routes])]
    else:
        raise no_such_model(asked.model)
    able = [route for route in ranked if route.recipe and asked.needs <= route.abilities]
    if able:
        # One that sits out after a failure is still better than no answer.
        return sorted(able, key=lambda route: not route.is_ready)
    if not ranked or any(route.recipe is None for route in ranked):
        message = f"No model is ready to answer as '{asked.model}' for this key."
        raise GatewayError(503, message, code="model_unavailable")
    raise lacking(asked, f"'{asked.model}' has no model")


def lacking(asked: CompletionRequest, subject: str) -> GatewayError:
    message = f"{subject} with what this request needs: {', '.join(sorted(asked.needs))}."
    if "image links" in asked.needs:
        message += " The arena fetches no image, so its own models take only data: URLs."
    return GatewayError(400, message, code="unsupported_capability", param="model")


def as_asked(recipe: Recipe, asked: CompletionRequest) -> Recipe:
    """The caller's token limit and stops hold beside the recipe's own."""
    limit = asked.max_completion_tokens or asked.max_tokens
    if not (limit or asked.stop):
        return recipe
    if isinstance(recipe, Blend):
        return Blend(tuple(m._replace(recipe=as_asked(m.recipe, asked)) for m in recipe.members))
    if not isinstance(recipe, ServedModel):
        return replace(recipe, max_output_tokens=limit, stopping_words=tuple(asked.stop or ()))
    own = recipe.params.max_output_tokens
    changes = {
        "max_output_tokens": min(limit, own or MAX_OUTPUT_TOKENS) if limit else own,
        "stopping_words": (*(asked.stop or ()), *recipe.params.stopping_words),
    }
    return replace(recipe, params=recipe.params.model_copy(update=changes))
