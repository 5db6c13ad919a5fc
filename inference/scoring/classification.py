"""Asks a sequence classifier for its logits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from inference.chat.api import call, expecting, priority_of
from inference.chat.recipes import Server
from inference.chat.request import ChatMessages
from inference.chat.transport import Budget
from inference.errors import ModelFailed

Input = str | tuple[str, str] | ChatMessages
_BATCH = 16


@dataclass(frozen=True)
class Classification:
    labels: list[str]
    logits: list[float]

    def index_of(self, label: str) -> int:
        """The position of a head that is given by its name or its number."""
        for names in ([name.casefold() for name in self.labels], map(str, range(len(self.labels)))):
            for index, name in enumerate(names):
                if name == label.casefold():
                    return index
        known = ", ".join(self.labels)[:300]
        raise ModelFailed(f"The classifier has no label {label!r}; it has {known}.")


def softmax(logits: Sequence[float]) -> list[float]:
    highest = max(logits)
    weights = [math.exp(logit - highest) for logit in logits]
    total = sum(weights)
    return [weight / total for weight in weights]


def sigmoid(logit: float) -> float:
    return softmax([0, logit])[1]


async def classify(server: Server, inputs: Sequence[Input], budget: Budget) -> list[Classification]:
    results = []
    for start in range(0, len(inputs), _BATCH):
        results += await _classify_batch(server, inputs[start : start + _BATCH], budget)
    return results


async def _classify_batch(
    server: Server, inputs: Sequence[Input], budget: Budget
) -> list[Classification]:
    answer = await call(
        server, "/classify", {"input": inputs, **priority_of(server, budget)}, budget
    )
    with expecting("a classification"):
        rows = sorted(answer["data"], key=lambda row: row["index"])
        return [_checked(row["labels"], row["logits"]) for row, _ in zip(rows, inputs, strict=True)]


def _checked(labels: Sequence[object], logits: Sequence[float]) -> Classification:
    if not logits or len(labels) != len(logits) or not all(map(math.isfinite, logits)):
        raise ValueError
    return Classification([str(label) for label in labels], [float(logit) for logit in logits])
