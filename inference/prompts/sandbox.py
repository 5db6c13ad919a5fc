"""Runs a model's chat template and tokenizer, which a stranger wrote, in a child process.

Jinja's sandbox keeps a template from reaching Python; only a process can bound time and memory.
This file is also that child, so it imports nothing of the project.
"""

import json
import resource
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from jinja2 import Template, TemplateError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment, SecurityError
from jinja2.utils import Namespace

RENDER_CPU_SECONDS = 2
WALL_SECONDS = 60
MEMORY_BYTES = 256 * 2**20
MAX_CHARACTERS = 4 * 2**20
# A child with a tokenizer serves one preview, and these are its limits in all.
COUNTING_CPU_SECONDS = 4
COUNTING_MEMORY_BYTES = 2 * 2**30
COUNTING_MAX_CHARACTERS = 2**20
_TOO_COSTLY = "it takes too much time or memory"


class Rendered(NamedTuple):
    text: str
    tokens: int  # 0 without a tokenizer.


class SandboxFailed(Exception):
    pass


class InputRefused(SandboxFailed):
    """The child raised an error, and may yet accept other messages."""


class Sandbox:
    """A child that dies costs one call. It leaves when its input closes, so none is orphaned."""

    def __init__(
        self, template: str | None, variables: dict[str, Any], tokenizer: Path | None = None
    ) -> None:
        self._template = template
        self._variables = variables
        self._command = [sys.executable, "-P", __file__, str(tokenizer or "")]
        self._lock = threading.Lock()
        self._child = self._start()

    def render(
        self,
        prompt: str | list[dict[str, Any]],
        *,
        add_generation_prompt: bool = True,
        variables: dict[str, Any] | None = None,
    ) -> Rendered:
        """Messages go through the template, and plain text is only counted."""
        variables = (
            self._variables | (variables or {}) | {"add_generation_prompt": add_generation_prompt}
        )
        with self._lock:
            if self._child.poll() is not None:
                self.close()
                self._child = self._start()
            assert self._child.stdin
            assert self._child.stdout
            with suppress(BrokenPipeError):
                job = json.dumps([prompt, self._template, variables])
                print(job, file=self._child.stdin, flush=True)
            line = self._child.stdout.readline()
            if not line.endswith("\n"):
                self.close()
                raise SandboxFailed(_TOO_COSTLY)
        answer = json.loads(line)
        if "error" in answer:
            raise InputRefused(answer["error"])
        return Rendered(**answer)

    def close(self) -> None:
        # Leaving the block closes the pipes and reaps the child.
        with suppress(BrokenPipeError), self._child:
            self._child.kill()

    def _start(self) -> subprocess.Popen[str]:
        return subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={"TOKENIZERS_PARALLELISM": "false"},
            text=True,
        )


class _GenerationTag(Extension):
    """`{% generation %}` marks text for training, and changes nothing in a prompt."""

    tags = {"generation"}

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


class _Dict:
    """What `dict` does, without handing a template the class itself."""

    __call__: Any = staticmethod(dict)
    fromkeys = staticmethod(dict.fromkeys)


class _Namespace(Namespace):
    """Underscored names would let a template pose as one of Python's own objects."""

    def __init__(self, /, *args: Any, **kwargs: Any) -> None:
        super().__init__()
        for name, value in dict(*args, **kwargs).items():
            self[name] = value

    def __setitem__(self, name: str, value: Any) -> None:
        if str(name).startswith("_"):
            raise SecurityError(f"the name {name!r} is unsafe in a namespace")
        super().__setitem__(name, value)


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)


def _to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


@cache
def _compile(template: str) -> Template:
    """With the settings, filter and globals that transformers gives a chat template."""
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[_GenerationTag, loopcontrols]
    )
    environment.filters["tojson"] = _to_json
    environment.globals |= {
        "raise_exception": _refuse,
        "strftime_now": lambda pattern: datetime.now(UTC).astimezone().strftime(pattern),
        "dict": _Dict(),
        "namespace": _Namespace,
        "tools": None,
        "documents": None,
    }
    return environment.from_string(template)


@cache
def _load(path: str) -> Any:
    from tokenizers import Tokenizer  # It does not fit in the smaller limit of memory.

    tokenizer = Tokenizer.from_str(Path(path).read_text(encoding="utf-8-sig"))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def _answer(job: bytes, tokenizer: str) -> Rendered:
    prompt, template, variables = json.loads(job)
    plain = isinstance(prompt, str)
    # Unhandled, a timer's signal ends the process, even in the middle of a call into C.
    signal.setitimer(signal.ITIMER_PROF, RENDER_CPU_SECONDS)
    text = prompt if plain else _compile(template).render(variables, messages=prompt)
    signal.setitimer(signal.ITIMER_PROF, 0)
    if len(text) > (COUNTING_MAX_CHARACTERS if tokenizer else MAX_CHARACTERS):
        raise MemoryError
    tokens = len(_load(tokenizer).encode(text, add_special_tokens=plain)) if tokenizer else 0
    return Rendered(text, tokens)


def _serve(tokenizer: str) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if tokenizer:
        resource.setrlimit(resource.RLIMIT_CPU, (COUNTING_CPU_SECONDS, COUNTING_CPU_SECONDS))
    memory = COUNTING_MEMORY_BYTES if tokenizer else MEMORY_BYTES
    with suppress(ValueError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    for job in sys.stdin.buffer:
        signal.alarm(WALL_SECONDS)
        try:
            answer = _answer(job, tokenizer)._asdict()
        except Exception as error:
            answer = {"error": str(error)[:200] or _TOO_COSTLY}
        signal.alarm(0)
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    _serve(sys.argv[1])
