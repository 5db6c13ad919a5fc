"""One way to get a reply from every kind of submission."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass

from inference.chat.api import expecting
from inference.chat.conversation import Conversation
from inference.chat.generation import Candidate, Generation, generate_candidates
from inference.chat.recipes import Blend, Function, Recipe, ServedModel
from inference.chat.transport import Budget, parse_json
from inference.chat.webhooks import send_webhook
from inference.errors import ModelFailed
from inference.prompts.fitting import prompt_text
from inference.scoring.best_of import pick_best
from inference.validation import storable


@dataclass(frozen=True)
class Reply:
    """Token counts are the server's, if it gave any. Output counts every candidate."""

    model_input: str
    model_output: str
    reasoning: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None


async def stream_reply(
    recipe: Recipe, conversation: Conversation, *, timeout_seconds: float, background: bool = False
) -> AsyncGenerator[str, None]:
    """Yields the reply in pieces, or raises a `ModelError`. Closing it cancels the generation.

    The timeout covers the whole reply. One that must be judged first comes as a single piece.
    """
    budget = Budget(timeout_seconds, background)
    drawn = _draw(recipe)
    if isinstance(drawn, Function):
        yield (await _call_function(drawn, conversation, budget)).model_output
    elif drawn.guard or drawn.params.best_of > 1:
        best, _ = await _best_candidate(drawn, conversation, budget)
        yield best.text
    else:
        generation = Generation(drawn, drawn.params, 1, budget)
        async with aclosing(generation.stream(conversation)) as pieces:
            async for piece in pieces:
                yield piece
        _require_answer(generation.candidates[0])


async def reply(
    recipe: Recipe, conversation: Conversation, *, timeout_seconds: float, background: bool = False
) -> Reply:
    budget = Budget(timeout_seconds, background)
    drawn = _draw(recipe)
    if isinstance(drawn, Function):
        return await _call_function(drawn, conversation, budget)
    best, generations = await _best_candidate(drawn, conversation, budget)
    counts = [generation.usage.output_tokens for generation in generations]
    return Reply(
        model_input=await prompt_text(drawn.server, generations[0].prompt, budget),
        model_output=best.text,
        reasoning=best.reasoning,
        input_tokens=generations[0].usage.input_tokens,
        output_tokens=None if None in counts else sum(filter(None, counts)),
    )


def _draw(recipe: Recipe) -> ServedModel | Function:
    while isinstance(recipe, Blend):
        recipe = recipe.draw()
    return recipe


async def _best_candidate(
    model: ServedModel, conversation: Conversation, budget: Budget
) -> tuple[Candidate, list[Generation]]:
    generations = await generate_candidates(model, conversation, budget)
    by_text = {
        candidate.text: candidate
        for generation in generations
        for _, candidate in sorted(generation.candidates.items())
    }
    text = await pick_best(
        list(by_text), conversation, budget, scorer=model.scorer, guard=model.guard
    )
    _require_answer(by_text[text])
    return by_text[text], generations


def _require_answer(candidate: Candidate) -> None:
    if candidate.reasoning and not candidate.text:
        raise ModelFailed("The model only reasoned and never answered; raise max_output_tokens.")


async def _call_function(function: Function, conversation: Conversation, budget: Budget) -> Reply:
    payload = conversation.as_chat_request()
    body = await send_webhook(
        function.url,
        function.secret,
        payload,
        timeout_seconds=budget.timeout_seconds,
        allow_private=function.allow_private,
    )
    with expecting("an object with the text model_output"):
        text = storable(parse_json(body)["model_output"]).strip()
    text = await pick_best([text], conversation, budget, scorer=None, guard=function.guard)
    return Reply(model_input=json.dumps(payload, ensure_ascii=False), model_output=text)
