import math
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import torch

GREEDY_BELOW = 1e-5
# A nucleus nearly always lies within this many tokens, which spares sorting the vocabulary.
LIKELY_NUCLEUS = 512


@dataclass(frozen=True)
class Sampling:
    temperature: float = 1.0
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    repetition_penalty: float = 1.0
    seed: int | None = None


class Sampler:
    """Draws one candidate's tokens from its own random stream, whatever else is in the batch."""

    def __init__(self, sampling: Sampling, index: int, prompt: Sequence[int] = ()) -> None:
        self._sampling = sampling
        self._random = random.Random(None if sampling.seed is None else f"{sampling.seed}/{index}")
        self._counts: Counter[int] = Counter()
        self._prompt = set(prompt) if sampling.repetition_penalty != 1 else set()

    def draw(self, logits: torch.Tensor) -> int:
        logits = self._penalise(self._discourage_repeats(logits))
        # NumPy's argmax is several times quicker than torch's, and also stops at a NaN.
        token = int(logits.numpy().argmax())
        if not math.isfinite(logits[token]):
            raise FloatingPointError("the model's logits are not finite")
        if self._sampling.temperature >= GREEDY_BELOW:
            tokens, weights = shortlist(logits, self._sampling)
            totals = weights.cumsum(0, dtype=torch.float64)
            point = (1 - self._random.random()) * float(totals[-1])
            token = int(tokens[torch.searchsorted(totals, point)])
        self._counts[token] += 1
        return token

    def _discourage_repeats(self, logits: torch.Tensor) -> torch.Tensor:
        """As in transformers and vLLM, this counts the prompt's tokens too."""
        penalty = self._sampling.repetition_penalty
        if penalty == 1:
            return logits
        seen = torch.tensor([*self._prompt.union(self._counts)], dtype=torch.long)
        scores = logits[seen]
        return logits.index_copy(
            0, seen, torch.where(scores > 0, scores / penalty, scores * penalty)
        )

    def _penalise(self, logits: torch.Tensor) -> torch.Tensor:
        """OpenAI's penalties, which count the reply's tokens and not the prompt's."""
        presence, frequency = self._sampling.presence_penalty, self._sampling.frequency_penalty
        if not self._counts or not (presence or frequency):
            return logits
        penalties = [-presence - frequency * count for count in self._counts.values()]
        return logits.index_add(0, torch.tensor(list(self._counts)), torch.tensor(penalties))


def shortlist(logits: torch.Tensor, sampling: Sampling) -> tuple[torch.Tensor, torch.Tensor]:
    """The tokens left by temperature, top-k, top-p and min-p, in that order, and their weights."""
    if 0 < sampling.top_k < len(logits):
        logits, tokens = logits.topk(sampling.top_k)
    else:
        tokens = torch.arange(len(logits))
    weights = (logits / sampling.temperature).softmax(0)
    if sampling.top_p < 1:
        top, order = weights.topk(min(LIKELY_NUCLEUS, len(weights)))
        if top.sum() < sampling.top_p:
            top, order = weights.sort(descending=True)
        size = int((top.cumsum(0) < sampling.top_p).sum()) + 1
        tokens, weights = tokens[order[:size]], top[:size]
    if sampling.min_p:
        kept = weights >= sampling.min_p * weights.max()
        tokens, weights = tokens[kept], weights[kept]
    return tokens, weights
