"""Runs a model's chat template and tokenizer, which a stranger wrote, in a child process.

Jinja's sandbox keeps a template from reaching Python; only a process can bound time and memory.
This file is also that child, so it imports nothing of the project.
"""

import asyncio
import json
import resource
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

from jinja2 import Template, TemplateError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

CPU_SECONDS = 4
WALL_SECONDS = 60
MEMORY_BYTES = 2 * 2**30
MAX_ANSWER_BYTES = 2**20
_TOO_COSTLY = "it takes too much time or memory"

# From plain text or chat messages to the prompt and its number of tokens.
Measure = Callable[[str | list[dict[str, Any]]], Awaitable[tuple[str, int]]]


class SandboxFailed(Exception):
    pass


class InputRefused(SandboxFailed):
    """The child raised an error, and may yet accept other messages."""


@asynccontextmanager
async def sandboxed(
    tokenizer: Path, template: str | None, variables: dict[str, str]
) -> AsyncIterator[Measure]:
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", __file__, tokenizer),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        env={"TOKENIZERS_PARALLELISM": "false"},
        limit=MAX_ANSWER_BYTES,
    )

    async def measure(prompt: str | list[dict[str, Any]]) -> tuple[str, int]:
        assert child.stdin is not None
        assert child.stdout is not None
        child.stdin.write(json.dumps([prompt, template, variables]).encode() + b"\n")
        try:
            answer = json.loads(await asyncio.wait_for(child.stdout.readline(), WALL_SECONDS))
        except (TimeoutError, ValueError):
            raise SandboxFailed(_TOO_COSTLY) from None
        if "error" in answer:
            raise InputRefused(answer["error"])
        return answer["prompt"], answer["tokens"]

    try:
        yield measure
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        await child.communicate()


class _GenerationTag(Extension):
    """`{% generation %}` marks text for training, and changes nothing in a prompt."""

    tags = {"generation"}

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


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
        "strftime_now": datetime.now(UTC).astimezone().strftime,
        "add_generation_prompt": True,
        "tools": None,
        "documents": None,
    }
    return environment.from_string(template)


@cache
def _load(path: str) -> Tokenizer:
    tokenizer = Tokenizer.from_str(Path(path).read_text(encoding="utf-8-sig"))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def _serve(tokenizer: str) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    with suppress(ValueError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    for line in sys.stdin.buffer:
        prompt, template, variables = json.loads(line)
        plain = isinstance(prompt, str)
        try:
            text = prompt if plain else _compile(template).render(variables, messages=prompt)
            if len(text) > MAX_ANSWER_BYTES:
                raise MemoryError
            tokens = len(_load(tokenizer).encode(text, add_special_tokens=plain))
            answer = {"prompt": text, "tokens": tokens}
        except Exception as error:
            answer = {"error": str(error)[:200] or _TOO_COSTLY}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    _serve(sys.argv[1])
