"""The evaluation runner on 64 prompts, beside one prompt at a time, on the same engine.

Run from a checkout: `python -m benchmarks.evaluations`. Exits with 1 if the target is missed.
"""

import argparse
import os
import sys
import tempfile
import time

import django

from benchmarks.engine import serving
from inference.engines.choice import Engines
from inference.engines.machine import discover_machine
from tests.inference.gguf_model import chat_model_folder

TARGET = 3.0


def generation_seconds(url: str, key: str, concurrency: int, prompts: int, tokens: int) -> float:
    """A whole run with no judge, so that it only generates and stores."""
    from django.test import override_settings

    from arena.evaluations.models import Reply
    from arena.evaluations.sets.library import add_prompt_set
    from tests.arena.evaluations.factories import evaluate, upload
    from tests.arena.submissions.factories import make_submission

    # Each side has prompts of its own, so that neither gains from the other's prefix cache.
    rows = [
        {"persona": "A storyteller.", "prompt": f"{concurrency}.{n}: Tell me a long story."}
        for n in range(prompts)
    ]
    prompt_set = add_prompt_set(upload(rows), actor=None)
    params = {"temperature": 0.7, "max_output_tokens": tokens}
    model = make_submission(url=f"{url}/v1", model="benchmark", api_key=key, params=params)
    started = time.perf_counter()
    with override_settings(RINGSIDE_EVALUATION_CONCURRENCY=concurrency):
        run = evaluate("character", model, prompt_set=prompt_set)
    seconds = time.perf_counter() - started
    if run.state != "done" or run.result["n_total"] != prompts:
        sys.exit(f"The run is incomplete: {run.detail} {run.error}")
    characters = sum(len(reply.text) for reply in Reply.objects.filter(submission=model))
    print(f"{prompts} prompts, {concurrency} at a time: {seconds:.1f} s, {characters} characters")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prompts", type=int, default=64)
    parser.add_argument("--tokens", type=int, default=48)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(
            RINGSIDE_HOME=home, RINGSIDE_DATABASE_URL="", DJANGO_SETTINGS_MODULE="arena.settings"
        )
        django.setup()
        from django.conf import settings
        from django.core.management import call_command

        call_command("migrate", verbosity=0)
        with serving(Engines(discover_machine()).transformers, chat_model_folder()) as server:
            key = server.headers["Authorization"].removeprefix("Bearer ")
            together, alone = (
                generation_seconds(server.url, key, width, options.prompts, options.tokens)
                for width in (settings.RINGSIDE_EVALUATION_CONCURRENCY, 1)
            )
    print(f"{alone / together:.1f} times as fast; the target is {TARGET:g}")
    sys.exit(alone / together < TARGET)


if __name__ == "__main__":
    main()
