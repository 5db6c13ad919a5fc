"""Renders chat templates, one JSON line in and one out, within limits of time and memory."""

import contextlib
import json
import resource
import signal
import sys

import psutil

MEMORY_BYTES = 256 * 2**20
MAX_CHARACTERS = 4 * 2**20
PROCESSOR_SECONDS = 2


def main() -> None:
    # transformers would import torch, which this process has no use for.
    sys.modules["torch"] = None  # type: ignore[assignment]
    from transformers.utils.chat_template_utils import render_jinja_template

    limit = psutil.Process().memory_info().vms + MEMORY_BYTES
    with contextlib.suppress(ValueError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    for line in sys.stdin:
        # Unhandled, this timer's signal ends the process, even in the middle of a call into C.
        signal.setitimer(signal.ITIMER_PROF, PROCESSOR_SECONDS)
        try:
            (text,), _ = render_jinja_template(**json.loads(line))
            answer = {"text": text} if len(text) <= MAX_CHARACTERS else {"error": "too much text"}
        except Exception as error:
            answer = {"error": str(error)[:300] or type(error).__name__}
        signal.setitimer(signal.ITIMER_PROF, 0)
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
