"""Shortens a conversation's history until its prompt fits."""

import math
from collections.abc import Awaitable, Callable
from dataclasses import replace

from inference.chat.conversation import Conversation
from inference.errors import PromptTooLong

Counter = Callable[[Conversation], Awaitable[int]]


def estimate_tokens(text: str) -> int:
    """For servers that cannot count: four ASCII characters, or two other bytes, make a token."""
    plain = len(text.encode("ascii", errors="ignore"))
    other = len(text.encode(errors="replace")) - plain
    return math.ceil(plain / 4 + other / 2)


async def truncate(
    conversation: Conversation, count: Counter, *, limit: int, by_message: bool
) -> Conversation:
    """Drops the oldest history. What is returned has been counted whole, so it always fits.

    The message on the boundary loses its beginning, unless `by_message` drops all of it. The
    newest message is cut in either case, since a reply to its end beats a reply to nothing.
    """
    messages = conversation.messages

    async def fits(candidate: Conversation) -> bool:
        return await count(candidate) <= limit

    def newest(number: int) -> Conversation:
        return replace(conversation, messages=messages[len(messages) - number :])

    if await fits(conversation):
        return conversation
    kept = await _most_that_fits(len(messages) - 1, lambda number: fits(newest(number)))
    if kept and by_message:
        return newest(kept)
    if messages:
        boundary = messages[-kept - 1]

        def with_tail(characters: int) -> Conversation:
            tail = replace(boundary, text=boundary.text[-characters:])
            return replace(conversation, messages=(tail, *newest(kept).messages))

        length = await _most_that_fits(len(boundary.text) - 1, lambda size: fits(with_tail(size)))
        if length:
            return with_tail(length)
    if kept:
        return newest(kept)
    raise PromptTooLong(
        f"The persona leaves no room for a message in {limit} tokens; raise max_input_tokens."
    )


async def _most_that_fits(upper: int, fits: Callable[[int], Awaitable[bool]]) -> int:
    """By bisection, from 1 to `upper`; 0 if none does."""
    lower = 0
    while lower < upper:
        middle = (lower + upper + 1) // 2
        if await fits(middle):
            lower = middle
        else:
            upper = middle - 1
    return lower
