"""A chat template is the submitter's code. Jinja's sandbox stops it reaching out, but not looping
for ever or filling memory, so it runs in a process that can be lost."""

import contextlib
import json
import os
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

from inference.engines.transformers.errors import RequestRefused
from inference.prompts.content_parts import shaped_for

WORKER = Path(__file__).with_name("template_worker.py")


class ChatTemplate:
    def __init__(self, source: str, variables: dict[str, Any]) -> None:
        self._fixed = {**variables, "chat_template": source}
        self._lock = threading.Lock()
        self._worker = _start_worker()

    def render(self, messages: list[dict[str, str]], *, add_generation_prompt: bool) -> str:
        shaped = shaped_for(self._fixed["chat_template"], messages)
        job = {"conversations": [shaped], "add_generation_prompt": add_generation_prompt}
        answer = self._ask(json.dumps(self._fixed | job))
        if "error" in answer:
            raise RequestRefused(
                f"The model's chat template failed: {answer['error']}", param="messages"
            )
        return answer["text"]

    def close(self) -> None:
        self._worker.kill()
        self._worker.communicate()

    def _ask(self, job: str) -> dict[str, str]:
        with self._lock:
            if self._worker.poll() is not None:
                self._replace_worker()
            assert self._worker.stdin
            assert self._worker.stdout
            with contextlib.suppress(BrokenPipeError):
                print(job, file=self._worker.stdin, flush=True)
            line = self._worker.stdout.readline()
            if line.endswith("\n"):
                return json.loads(line)
            self._replace_worker()
            return {"error": "it ran for too long"}

    def _replace_worker(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self.close()
        self._worker = _start_worker()


def _start_worker() -> subprocess.Popen[str]:
    """The worker leaves when its input closes, so it never outlives the server."""
    environment = {name: v for name, v in os.environ.items() if not name.startswith("RINGSIDE_")}
    return subprocess.Popen(
        [sys.executable, "-P", str(WORKER)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=environment | {"OMP_NUM_THREADS": "1"},
        text=True,
    )
