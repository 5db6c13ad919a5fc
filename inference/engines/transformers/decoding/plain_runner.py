"""The path for any architecture: each candidate in turn, on the model's own attention and cache."""

import copy
import inspect
from typing import Any

import torch
from transformers import PreTrainedModel
from transformers.generation.utils import ALL_CACHE_NAMES

from inference.engines.transformers.decoding.scheduler import Candidate, Request, Work
from inference.engines.transformers.weights.lora import Adapter, adapted


class PlainRunner:
    # A recurrent layer may not be able to take up a prompt where it left off.
    prefill_tokens: int | None = None

    def __init__(self, model: PreTrainedModel) -> None:
        self.model = model
        self._parameters = set(inspect.signature(model.forward).parameters)
        self._caches: dict[Candidate, dict[str, Any]] = {}
        rope = getattr(model.config.get_text_config(), "rope_parameters", None) or {}
        # LongRoPE encodes every position anew once a text outgrows this length.
        self._reencode_at = (
            rope.get("original_max_position_embeddings")
            if rope.get("rope_type") == "longrope"
            else None
        )

    def begin(self, request: Request) -> int:
        return 0

    def run(self, batch: list[Work]) -> list[torch.Tensor]:
        rows = []
        for work in batch:
            if work.is_prefill:
                logits, cache = self._forward(work.tokens, {}, work.request.adapter)
                for candidate in work.candidates:
                    self._caches[candidate] = copy.deepcopy(cache) if candidate.index else cache
                    rows.append(logits)
                continue
            for candidate in work.candidates:
                text = work.request.prompt + candidate.tokens
                cache = {} if len(text) - 1 == self._reencode_at else self._caches[candidate]
                logits, self._caches[candidate] = self._forward(text, cache, work.request.adapter)
                rows.append(logits)
        return rows

    def end(self, request: Request, *, reusable: bool) -> None:
        for candidate in request.candidates:
            self._caches.pop(candidate, None)

    def _forward(
        self, text: list[int], cache: dict[str, Any], adapter: Adapter | None
    ) -> tuple[torch.Tensor, dict[str, Any]]:
        """`cache` holds all but the last token of `text`, or is empty."""
        start = len(text) - 1 if cache else 0
        device = self.model.device
        optional = {
            "position_ids": torch.arange(start, len(text), device=device)[None],
            "logits_to_keep": 1,
            "use_cache": True,
        }
        with adapted([(adapter, len(text) - start)]):
            output = self.model(
                input_ids=torch.tensor([text[start:]], device=device),
                **{name: value for name, value in optional.items() if name in self._parameters},
                **cache,
            )
        kept = {name: value for name, value in output.items() if name in ALL_CACHE_NAMES}
        return output.logits[0, -1].float().cpu(), kept
