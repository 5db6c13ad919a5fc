"""Pairs as tokens, made by the code that serves a model.

TRL would run a base's chat template outside the sandbox, take a control token that a voter typed
for the real one, and drop or cut a pair whose prompt is long.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from inference.chat.request import ChatMessages, ChatRequest, Layout, Message
from inference.engines.transformers.errors import RequestRefused, first_line
from inference.engines.transformers.text.classifier_inputs import encode_conversation
from inference.engines.transformers.text.codec import TextCodec
from inference.errors import PermanentError
from inference.training.job import Messages, Pair

Example = dict[str, NDArray[np.int32]]
T = TypeVar("T")


def reward_example(codec: TextCodec, pair: Pair, limit: int) -> Example:
    def encode(layout: Layout) -> Example:
        example = {}
        for side, reply in (("chosen", pair.chosen), ("rejected", pair.rejected)):
            encoding = encode_conversation(codec, _chat(pair.prompt + reply, layout), limit)
            example[f"{side}_ids"] = _packed(encoding["input_ids"])
            if "token_type_ids" in encoding:
                example[f"{side}_types"] = _packed(encoding["token_type_ids"])
        return example

    return _in_accepted_layout(encode)


def dpo_example(codec: TextCodec, pair: Pair, limit: int) -> Example:
    """A long prompt keeps its end and a long reply its start. Each is sure of half the room."""

    def encode(layout: Layout) -> list[list[int]]:
        return [
            codec.encode_chat(_chat(pair.prompt + reply, layout), add_generation_prompt=not reply)
            for reply in ([], pair.chosen, pair.rejected)
        ]

    prompt, chosen, rejected = _in_accepted_layout(encode)
    # A template may open a turn that is yet to be written in another way than a finished one.
    shared = next(
        (
            n
            for n, ids in enumerate(zip(prompt, chosen, rejected, strict=False))
            if len(set(ids)) > 1
        ),
        min(map(len, (prompt, chosen, rejected))),
    )
    for_reply = min(max(len(chosen), len(rejected)) - shared, max(limit // 2, limit - shared))
    return {
        "prompt_ids": _packed(prompt[:shared][-(limit - for_reply) :]),
        "chosen_ids": _packed(chosen[shared:][:for_reply]),
        "rejected_ids": _packed(rejected[shared:][:for_reply]),
    }


def tokens_in(example: Example) -> int:
    """With the longer of its replies."""
    reply = max(len(example["chosen_ids"]), len(example["rejected_ids"]))
    return len(example.get("prompt_ids", ())) + reply


def _chat(messages: Messages, layout: Layout) -> ChatMessages:
    said = (Message(each["role"], each["content"]) for each in messages)  # type: ignore[arg-type]
    return ChatRequest(tuple(said)).chat_messages(layout)


def _in_accepted_layout(encode: Callable[[Layout], T]) -> T:
    for layout in Layout:
        try:
            return encode(layout)
        except RequestRefused as refusal:
            reason = first_line(refusal)
    raise PermanentError(f"{reason}; choose another base.")


def _packed(tokens: list[int]) -> NDArray[np.int32]:
    return np.array(tokens, dtype=np.int32)
