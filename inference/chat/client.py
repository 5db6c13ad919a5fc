"""One way to get a reply from every kind of submission."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import TypeVar

from inference.chat.api import expecting
from inference.chat.events import Event, Finish, Start, Text, Usage
from inference.chat.generation import Candidate, Generation, generate_candidates
from inference.chat.recipes import Blend, Function, Recipe, ServedModel
from inference.chat.request import ChatRequest
from inference.chat.transport import Budget, parse_json
from inference.chat.webhooks import send_webhook
from inference.errors import ModelFailed
from inference.prompts.fitting import prompt_text
from inference.prompts.personas import as_persona_chat
from inference.scoring.best_of import pick_best
from inference.validation import storable

Number = TypeVar("Number", int, float)


async def stream_reply(
    recipe: Recipe,
    request: ChatRequest,
    *,
    timeout_seconds: float,
    background: bool = False,
    echo: bool = False,
) -> AsyncGenerator[Event, None]:
    """Yields the reply's events, or raises a `ModelError`. Closing it cancels the generation.

    The timeout covers the whole reply. One that must be judged first comes as a single piece.
    With `echo`, `Finish` has the prompt that the model read, which may cost further requests.
    """
    budget = Budget(timeout_seconds, background)
    member_id = None
    while isinstance(recipe, Blend):
        recipe, _, member_id = recipe.draw()
    yield Start(member_id)
    if isinstance(recipe, Function):
        for event in await _call_function(recipe, request, budget, echo=echo):
            yield event
        return
    if recipe.guard or recipe.params.best_of > 1:
        generations = await generate_candidates(recipe, request, budget)
        answer = await _best_candidate(recipe, generations, request, budget)
        for event in answer.events():
            yield event
    else:
        generations = [Generation(recipe, recipe.params, 1, budget)]
        async with aclosing(generations[0].stream(request)) as events:
            async for event in events:
                yield event
        answer = generations[0].candidates[0]
    if answer.reasoning and not (answer.text or answer.tool_calls):
        raise ModelFailed("The model only reasoned and never answered; raise max_output_tokens.")
    yield Usage(
        input_tokens=generations[0].usage.input_tokens,
        output_tokens=_total([each.usage.output_tokens for each in generations]),
        cost_usd=_total([each.usage.cost_usd for each in generations]),
    )
    model_input = await prompt_text(recipe.server, generations[0].prompt, budget) if echo else ""
    yield Finish(answer.finish_reason, model_input)


def _total(figures: list[Number | None]) -> Number | None:
    return None if None in figures else sum(filter(None, figures))


async def _best_candidate(
    model: ServedModel, generations: list[Generation], request: ChatRequest, budget: Budget
) -> Candidate:
    by_text = {
        candidate.text: candidate
        for generation in generations
        for _, candidate in sorted(generation.candidates.items())
    }
    best = await pick_best(list(by_text), request, budget, scorer=model.scorer, guard=model.guard)
    return by_text[best]


async def _call_function(
    function: Function, request: ChatRequest, budget: Budget, *, echo: bool
) -> list[Event]:
    request.require_only_text()
    payload = as_persona_chat(request)
    body = await send_webhook(
        function.url,
        function.secret,
        payload,
        timeout_seconds=budget.timeout_seconds,
        allow_private=function.allow_private,
    )
    with expecting("an object with the text model_output"):
        text = storable(parse_json(body)["model_output"]).strip()
    text = await pick_best([text], request, budget, scorer=None, guard=function.guard)
    model_input = json.dumps(payload, ensure_ascii=False) if echo else ""
    return [Text(text), Usage(), Finish("stop", model_input)]
