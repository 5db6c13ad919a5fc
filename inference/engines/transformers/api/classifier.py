"""`/classify`: reward models and guards."""

import asyncio
import bisect
import threading
import time
import uuid
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

import torch
from aiohttp import web
from transformers import PreTrainedModel

from inference.engines.transformers.api.schemas import ClassifierInput, ClassifyBody, as_dicts
from inference.engines.transformers.api.server import ServedModel
from inference.engines.transformers.errors import QueueFull, RequestRefused
from inference.engines.transformers.text.classifier_inputs import (
    MIN_CONTEXT_TOKENS,
    Encoding,
    encode_conversation,
    encode_texts,
)
from inference.engines.transformers.weights.gpu import raise_if_fatal


@dataclass
class _Job:
    priority: int
    encodings: list[Encoding]
    logits: list[torch.Tensor] = field(default_factory=list)
    result: Future[list[torch.Tensor]] = field(default_factory=Future)


class Classifier:
    """Scores one input a step: nothing is padded, and an urgent request waits for one at most."""

    def __init__(self, served: ServedModel, model: PreTrainedModel, *, max_queue: int) -> None:
        self._served = served
        self._model = model
        self._max_queue = max_queue
        self._jobs: list[_Job] = []
        self._changed = threading.Condition()
        # Truncation is a setting of the tokenizer, so two threads must not encode at once.
        self._encoding = threading.Lock()

    @property
    def queued(self) -> int:
        return len(self._jobs)

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/classify", self.classify)]

    async def classify(self, request: web.Request) -> web.Response:
        body = await self._served.read(request, ClassifyBody)
        encodings = await asyncio.to_thread(self._encode_all, body)
        job = _Job(body.priority, encodings)
        with self._changed:
            place = bisect.bisect_right(self._jobs, job.priority, key=lambda j: j.priority)
            if place > self._max_queue:
                raise QueueFull
            self._jobs.insert(place, job)
            self._changed.notify()
        rows = await asyncio.wrap_future(job.result)
        tokens = sum(len(encoding["input_ids"]) for encoding in encodings)
        return web.json_response(
            {
                "id": f"classify-{uuid.uuid4().hex}",
                "object": "list",
                "created": int(time.time()),
                "model": self._served.name,
                "data": [self._describe(index, logits) for index, logits in enumerate(rows)],
                "usage": {"prompt_tokens": tokens, "completion_tokens": 0, "total_tokens": tokens},
            }
        )

    def wait_for_work(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.queued)

    def step(self) -> None:
        with self._changed:
            job = self._jobs[0]
        failure = None
        if not job.result.cancelled():
            try:
                job.logits.append(self._score(job.encodings[len(job.logits)]))
            except Exception as error:
                raise_if_fatal(error)
                failure = error
            if failure is None and len(job.logits) < len(job.encodings):
                return
        with self._changed:
            self._jobs = [other for other in self._jobs if other is not job]
        if not job.result.set_running_or_notify_cancel():
            return
        if failure is None:
            job.result.set_result(job.logits)
        else:
            job.result.set_exception(failure)

    @torch.inference_mode()
    def _score(self, encoding: Encoding) -> torch.Tensor:
        device = self._model.device
        inputs = {name: torch.tensor([row], device=device) for name, row in encoding.items()}
        logits = self._model(**inputs).logits[0].float().cpu()
        if not logits.isfinite().all():
            raise FloatingPointError("the model's logits are not finite")
        return logits

    def _describe(self, index: int, logits: torch.Tensor) -> dict[str, Any]:
        config = self._model.config
        labels = [config.id2label[label] for label in range(len(logits))]
        independent = len(logits) == 1 or config.problem_type == "multi_label_classification"
        return {
            "index": index,
            "label": labels[int(logits.argmax())],
            "probs": (logits.sigmoid() if independent else logits.softmax(0)).tolist(),
            "num_classes": len(labels),
            "logits": logits.tolist(),
            "labels": labels,
        }

    def _encode_all(self, body: ClassifyBody) -> list[Encoding]:
        limit = self._served.max_length
        if (body.truncate_prompt_tokens or -1) > 0:
            limit = min(limit, max(body.truncate_prompt_tokens or 0, MIN_CONTEXT_TOKENS))
        with self._encoding:
            encodings = [self._encode(item, limit) for item in body.input]
        if not all(encoding["input_ids"] for encoding in encodings):
            raise RequestRefused("An input is empty.", param="input")
        for encoding in encodings:
            self._served.check_tokens(encoding["input_ids"], "input")
        return encodings

    def _encode(self, item: ClassifierInput, limit: int) -> Encoding:
        codec = self._served.codec
        if isinstance(item, str):
            return encode_texts(codec, [item], limit)
        if isinstance(item, tuple):
            return encode_texts(codec, list(item), limit)
        return encode_conversation(codec, as_dicts(item), limit)
