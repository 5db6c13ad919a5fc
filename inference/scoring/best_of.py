"""Picks one of several candidate replies: the guard drops, then the reward model ranks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from inference.chat.recipes import Guard, Scorer
from inference.chat.request import ChatRequest
from inference.chat.transport import Budget
from inference.errors import ModelFailed, ModelTimedOut, ReplyBlocked
from inference.scoring.guards import unsafe_probabilities
from inference.scoring.rewards import score_replies


class HelperFailed(ModelFailed):
    """A guard or reward model failed, and not the model that it helps."""


async def pick_best(
    candidates: Sequence[str],
    request: ChatRequest,
    budget: Budget,
    *,
    scorer: Scorer | None,
    guard: Guard | None,
) -> str:
    texts = [text for text in dict.fromkeys(candidates) if text]
    if guard and texts:
        with _blaming("guard", budget):
            risks = await unsafe_probabilities(
                guard,
                request,
                texts,
                timeout_seconds=budget.remaining_seconds,
                background=budget.background,
            )
        texts = [text for text, risk in zip(texts, risks, strict=True) if risk < guard.threshold]
        if not texts:
            raise ReplyBlocked("The guard judged every candidate reply unsafe.")
    if scorer is None or len(texts) < 2:
        return texts[0] if texts else ""
    with _blaming("reward model", budget):
        scores = await score_replies(
            scorer,
            request,
            texts,
            timeout_seconds=budget.remaining_seconds,
            background=budget.background,
        )
    return texts[scores.index(max(scores))]


@contextmanager
def _blaming(helper: str, budget: Budget) -> Iterator[None]:
    try:
        yield
    except ModelTimedOut:
        raise budget.expired() from None
    except ModelFailed as error:
        raise HelperFailed(f"The {helper} failed. {error}") from None
