"""Scores replies with a reward model."""

from collections.abc import Sequence
from contextlib import suppress

from inference.chat.api import with_accepted_layout
from inference.chat.recipes import Scorer, Server
from inference.chat.request import ChatRequest, Layout
from inference.chat.transport import Budget
from inference.errors import RequestRejected
from inference.scoring.classification import Classification, classify, softmax


async def score_replies(
    scorer: Scorer,
    request: ChatRequest,
    replies: Sequence[str],
    *,
    timeout_seconds: float,
    background: bool = False,
) -> list[float]:
    """One score for each reply to the conversation; higher is better."""
    budget = Budget(timeout_seconds, background)
    results = await _classify(scorer.server, request, replies, budget)
    return [_score(scorer, result) for result in results]


async def _classify(
    server: Server, request: ChatRequest, replies: Sequence[str], budget: Budget
) -> list[Classification]:
    """A model with a chat template reads the whole chat; others read the question and reply."""

    async def as_chats(layout: Layout) -> list[Classification]:
        chats = [request.then("assistant", reply).chat_messages(layout) for reply in replies]
        return await classify(server, chats, budget)

    with suppress(RequestRejected):
        return await with_accepted_layout(server, as_chats)
    pairs = [(request.last_user_text, reply) for reply in replies]
    return await classify(server, pairs, budget)


def _score(scorer: Scorer, result: Classification) -> float:
    if scorer.head_weights:
        return sum(
            weight * result.logits[result.index_of(head)]
            for head, weight in scorer.head_weights.items()
        )
    return result.logits[0] if len(result.logits) == 1 else softmax(result.logits)[-1]
