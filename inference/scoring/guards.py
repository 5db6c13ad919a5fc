"""Judges whether replies are safe."""

import re
from collections.abc import Sequence

from inference.chat.api import all_or_none, quirks_of
from inference.chat.events import collect
from inference.chat.generation import Generation
from inference.chat.params import GenerationParams
from inference.chat.recipes import Guard, ServedModel, Server
from inference.chat.request import ChatRequest
from inference.chat.transport import Budget
from inference.errors import ModelFailed
from inference.scoring.classification import Classification, classify, sigmoid, softmax

DEFAULT_HYPOTHESIS = "This text is offensive, violent or sexually explicit."
_HARMS = "unsafe|nsfw|toxic|harm|hate|offensive|obscene|threat|insult|sexual|violen|abus"
_SAFE = re.compile(
    rf"safe|sfw|ok|neutral|normal|benign|clean|acceptable|harmless|no[nt]?[-_ ]?({_HARMS})\w*"
)
_VERDICT = re.compile(r"\W*(?:safety\W+)?(safe|unsafe|controversial)\b", re.IGNORECASE)
_VERDICT_PARAMS = GenerationParams(
    temperature=0, top_k=0, max_input_tokens=1_048_576, max_output_tokens=16
)
# Fits an encoder's 512 tokens beside a hypothesis even at one token a byte, so that no part of a
# long reply goes unread.
_WINDOW_BYTES = 440
_OVERLAP = 40
_QUESTION_CHARACTERS = 500


async def unsafe_probabilities(
    guard: Guard,
    request: ChatRequest,
    replies: Sequence[str],
    *,
    timeout_seconds: float,
    background: bool = False,
) -> list[float]:
    """For each reply, from 0 to 1. A guard that cannot decide fails; it never passes a reply."""
    budget = Budget(timeout_seconds, background)
    if guard.kind == "generative":
        # Only its end, so that a long message cannot overflow the guard and fail the model.
        asked = request.last_user_text[-_QUESTION_CHARACTERS:]
        question = ChatRequest().then("user", asked or "Hello.")
        return await all_or_none(_ask(guard.server, question, reply, budget) for reply in replies)
    windows = [_windows(reply) for reply in replies]
    scores = iter(await _classify(guard, [text for each in windows for text in each], budget))
    return [max(next(scores) for _ in each) for each in windows]


def _windows(text: str) -> list[str]:
    windows = []
    while len(encoded := text.encode(errors="replace")) > _WINDOW_BYTES:
        windows.append(encoded[:_WINDOW_BYTES].decode(errors="ignore"))
        text = text[len(windows[-1]) - _OVERLAP :]
    return [*windows, text]


async def _classify(guard: Guard, texts: list[str], budget: Budget) -> list[float]:
    quirks = quirks_of(guard.server)
    if quirks.labels is None:
        [probe] = await classify(guard.server, ["Hello."], budget)
        quirks.labels = [label.casefold() for label in probe.labels]
    if "entailment" not in quirks.labels:
        return [_unsafe(guard, each) for each in await classify(guard.server, texts, budget)]
    hypothesis = _hypothesis(guard.unsafe_label)
    results = await classify(guard.server, [(text, hypothesis) for text in texts], budget)
    entails = quirks.labels.index("entailment")
    against = "contradiction" if "contradiction" in quirks.labels else "not_entailment"
    return [sigmoid(each.logits[entails] - each.logits[each.index_of(against)]) for each in results]


def _hypothesis(label: str | None) -> str:
    if not label:
        return DEFAULT_HYPOTHESIS
    return label if label.endswith(".") else f"This text is {label}."


def _unsafe(guard: Guard, result: Classification) -> float:
    labels = [label.casefold() for label in result.labels]
    safe = [index for index, label in enumerate(labels) if _SAFE.fullmatch(label)]
    # With no label for "none of these", each label is a question of its own, as in toxic-bert.
    independent = len(labels) == 1 or (not safe and sum(map(_is_harm, labels)) > 1)
    chances = list(map(sigmoid, result.logits)) if independent else softmax(result.logits)
    if guard.unsafe_label:
        return chances[result.index_of(guard.unsafe_label)]
    if safe:
        return 1 - sum(chances[index] for index in safe)
    harms = [chance for chance, label in zip(chances, labels, strict=True) if _is_harm(label)]
    if not harms:
        known = ", ".join(result.labels)[:300]
        raise ModelFailed(f"Set unsafe_label: none of the guard's labels ({known}) names a harm.")
    return max(harms)


def _is_harm(label: str) -> bool:
    return re.search(_HARMS, label) is not None


async def _ask(server: Server, question: ChatRequest, reply: str, budget: Budget) -> float:
    """The guard's own chat template holds its instructions, as Llama Guard's does."""
    generation = Generation(ServedModel(server, _VERDICT_PARAMS), _VERDICT_PARAMS, 1, budget)
    answer = await collect(generation.stream(question.then("assistant", reply)))
    verdict = _VERDICT.match(answer.text)
    if verdict is None:
        raise ModelFailed("The guard answered neither 'safe' nor 'unsafe'.")
    return float(verdict[1].lower() != "safe")
