"""Puts a server together from its command line."""

import argparse
import asyncio
import gc
import logging
import os
import sys
import threading

import torch
from aiohttp import web
from transformers import PreTrainedModel

from inference.engines.transformers.api.adapters import Adapters
from inference.engines.transformers.api.classifier import Classifier
from inference.engines.transformers.api.completions import Completions
from inference.engines.transformers.api.server import ServedModel, build_app
from inference.engines.transformers.decoding.engine import Engine, Runner
from inference.engines.transformers.decoding.packed_runner import (
    PackedRunner,
    switch_to_packed_attention,
)
from inference.engines.transformers.decoding.plain_runner import PlainRunner
from inference.engines.transformers.decoding.threads import ThreadGovernor, usable_threads
from inference.engines.transformers.errors import UnusableModel, first_line
from inference.engines.transformers.text.codec import TextCodec
from inference.engines.transformers.weights import loading
from inference.engines.transformers.weights.linear import pack_linear_layers

logger = logging.getLogger(__name__)


def choose_runner(model: PreTrainedModel, *, prefix_cache_bytes: int, may_round: bool) -> Runner:
    if obstacle := switch_to_packed_attention(model):
        logger.warning("This model's requests take turns and share no cache: %s", obstacle)
        return PlainRunner(model)
    pack_linear_layers(model, may_round=may_round)
    return PackedRunner(model, prefix_cache_bytes)


def load(options: argparse.Namespace, key: str) -> tuple[web.Application, Engine | Classifier]:
    device = loading.choose_device(options.device)
    dtype = loading.choose_dtype(options.dtype, device)
    loading.read_config(options.model)
    tokenizer = loading.load_tokenizer(options.model)
    codec = TextCodec(tokenizer)
    model = loading.load_model(options.model, options.task, dtype, device)
    length = min(loading.context_length(model), options.max_model_len or sys.maxsize)
    vocabulary_size = model.get_input_embeddings().weight.shape[0]
    may_round = options.dtype == "auto"
    logger.info("Loaded a %s on %s in %s", type(model).__name__, device, dtype)
    if options.task == "classify":
        # RoBERTa's config counts two positions that no token can have; its tokenizer knows.
        length = min(length, tokenizer.model_max_length)
        served = ServedModel(options.served_model_name, codec, length, vocabulary_size)
        pack_linear_layers(model, may_round=may_round)
        classifier = Classifier(served, model, max_queue=options.max_queue)
        return build_app(served, classifier.routes(), key), classifier
    served = ServedModel(options.served_model_name, codec, length, vocabulary_size)
    cache_bytes = options.prefix_cache_mb * 2**20
    runner = choose_runner(model, prefix_cache_bytes=cache_bytes, may_round=may_round)
    engine = Engine(runner, max_batch_size=options.max_batch_size, max_queue=options.max_queue)
    completions = Completions(served, engine, loading.end_tokens(model, tokenizer))
    routes = completions.routes()
    if options.enable_lora:
        routes += Adapters(served, model, options.adapter_uploads).routes()
    return build_app(served, routes, key), engine


def serve(options: argparse.Namespace, key: str) -> None:
    threads = options.threads or usable_threads()
    # Loading is many small operations, and a second pool of threads would slow the model's.
    torch.set_num_threads(1)
    app, worker = load(options, key)
    # Spares the collector the model's objects.
    gc.collect()
    gc.freeze()
    threading.Thread(target=_work, args=(worker, threads), daemon=True).start()
    asyncio.run(_listen(app, options.host, options.port))


def _work(worker: Engine | Classifier, threads: int) -> None:
    try:
        governor = ThreadGovernor(threads)
        while True:
            worker.wait_for_work()
            governor.adjust()
            worker.step()
    except BaseException:
        # A server that looks healthy and answers nothing would never be restarted.
        logger.exception("The model's thread died")
        os._exit(1)


async def _listen(app: web.Application, host: str, port: int) -> None:
    runner = web.AppRunner(app, handler_cancellation=True, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port).start()
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else first_line(error)
        raise UnusableModel(f"Port {port} cannot be used: {reason}.") from error
    logger.info("Ready on http://%s:%d", host, port)
    await asyncio.Event().wait()
