"""One way to get a reply from every kind of submission."""

import asyncio
import json
import random
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from typing import TypeVar

from inference.chat.api import expecting
from inference.chat.completions import Delta
from inference.chat.events import Event, Finish, NoAnswer, Start, Text, Usage, collect
from inference.chat.generation import Candidate, Generation, generate_candidates
from inference.chat.quirks import template_variables
from inference.chat.reasoning import ReasoningSplitter
from inference.chat.recipes import Blend, Function, Recipe, ServedModel
from inference.chat.request import ChatRequest
from inference.chat.transport import Budget, parse_json
from inference.chat.webhooks import send_webhook
from inference.errors import ModelBusy, ModelError, ModelTimedOut
from inference.prompts.fitting import first_tokens, prompt_text
from inference.prompts.personas import as_persona_chat, with_system_prompt
from inference.scoring.best_of import pick_best
from inference.validation import storable

Number = TypeVar("Number", int, float)

_THINGS = ("grass", "snow", "coal", "a lemon", "milk", "a ripe tomato", "the sky", "a carrot")


async def stream_reply(
    recipe: Recipe,
    request: ChatRequest,
    *,
    timeout_seconds: float,
    stall_seconds: float | None = None,
    background: bool = False,
    echo: bool = False,
    waits_if_busy: bool = True,
) -> AsyncGenerator[Event, None]:
    """Yields the reply's events, or raises a `ModelError`. Closing it cancels the generation.

    The timeout covers the whole reply, and `stall_seconds` a silence. A reply that must be judged
    first comes as a single piece. With `echo`, `Finish` has the prompt that the model read, which
    may cost further requests.
    """
    budget = Budget(timeout_seconds, background, waits_if_busy=waits_if_busy)
    member_id = None
    while isinstance(recipe, Blend):
        recipe, _, member_id = recipe.draw()
    yield Start(member_id)
    request = with_system_prompt(request, recipe.system_prompt)
    if isinstance(recipe, Function):
        events = _call_function(recipe, request, budget, echo=echo)
    else:
        events = _generate(recipe, request, budget, stall_seconds, echo=echo)
    async with aclosing(events):
        if stall_seconds:
            yield await _first_event(events, recipe, stall_seconds)
        async for event in events:
            yield event


async def ask_control(recipe: Recipe, *, timeout_seconds: float) -> None:
    """Asks what any working model can answer, and raises a `ModelError` if this one does not."""
    events = stream_reply(recipe, _control_question(), timeout_seconds=timeout_seconds)
    async with aclosing(events):
        async for event in events:
            if isinstance(event, Text):
                return


async def starts_in_reasoning(model: ServedModel, *, timeout_seconds: float) -> bool:
    """Whether even a control question gets reasoning that no tag opened. Raises `ModelError`."""
    events = stream_reply(_unaided(model), _control_question(), timeout_seconds=timeout_seconds)
    return (await collect(events)).was_retracted


def _control_question() -> ChatRequest:
    question = f"What colour is {random.choice(_THINGS)}? Answer in one word."
    return ChatRequest().then("user", question)


async def _first_event(
    events: AsyncGenerator[Event, None], recipe: ServedModel | Function, stall_seconds: float
) -> Event:
    """Some models think in silence. A server that answers a control question is still at work."""

    async def watch(timeout: asyncio.Timeout) -> None:
        await asyncio.sleep(stall_seconds)
        try:
            await ask_control(_unaided(recipe), timeout_seconds=stall_seconds)
        except ModelError as error:
            if not isinstance(error, ModelBusy | NoAnswer):
                timeout.reschedule(0)

    try:
        async with asyncio.timeout(None) as timeout:
            watcher = asyncio.create_task(watch(timeout))
            try:
                return await anext(events)
            finally:
                watcher.cancel()
    except TimeoutError:
        raise ModelTimedOut(
            f"The server sent nothing for {stall_seconds:g} seconds, and answers no other question."
        ) from None


def _unaided(recipe: ServedModel | Function) -> Recipe:
    """Its first token comes as soon as it can."""
    if isinstance(recipe, Function):
        return replace(recipe, guard=None)
    params = recipe.params.model_copy(update={"best_of": 1})
    return replace(recipe, params=params, scorer=None, guard=None, starts_in_reasoning=False)


async def _generate(
    model: ServedModel,
    request: ChatRequest,
    budget: Budget,
    stall_seconds: float | None,
    *,
    echo: bool,
) -> AsyncGenerator[Event, None]:
    if model.guard or model.params.best_of > 1:
        generations = await generate_candidates(model, request, budget, stall_seconds)
        answer = await _best_candidate(model, generations, request, budget)
        for event in answer.events():
            yield event
    else:
        generations = [Generation(model, model.params, 1, budget, stall_seconds)]
        async with aclosing(generations[0].stream(request)) as events:
            async for event in events:
                yield event
        answer = generations[0].candidates[0]
    yield Usage(
        input_tokens=generations[0].usage.input_tokens,
        output_tokens=_total([each.usage.output_tokens for each in generations]),
        cost_usd=_total([each.usage.cost_usd for each in generations]),
    )
    _require_answer(answer)
    fitted = generations[0].fitted
    variables = template_variables(model.server, model.params)
    model_input = await prompt_text(model.server, fitted.prompt, budget, variables) if echo else ""
    yield Finish(answer.finish_reason, model_input, fitted.dropped_history, fitted.cut_message)


def _require_answer(answer: Candidate) -> None:
    if answer.text or answer.tool_calls:
        return
    if answer.reasoning or answer.finish_reason == "length":
        message = "The model only reasoned and never answered; raise max_output_tokens."
        raise NoAnswer(message, "length" if answer.is_cut else None)
    if answer.stops.stopped:
        raise NoAnswer("The reply began with a stopping word, so it was empty.", "stop")
    raise NoAnswer("The reply was empty.")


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
) -> AsyncGenerator[Event, None]:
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
    kept = first_tokens(text, function.max_output_tokens) if function.max_output_tokens else text
    answer = Candidate(ReasoningSplitter.answering(request), function.stopping_words)
    answer.take(Delta(0, kept, "", [], "stop" if kept == text else "length"))
    answer.finish()
    _require_answer(answer)
    await pick_best([answer.text], request, budget, scorer=None, guard=function.guard)
    model_input = json.dumps(payload, ensure_ascii=False) if echo else ""
    for event in (*answer.events(), Usage(), Finish(answer.finish_reason, model_input)):
        yield event
