"""Renders a model's Jinja chat template, which is a stranger's program, in a child process.

Jinja's sandbox keeps a template from reaching Python; only a process can bound its time and memory.
This file is also that child, so it imports nothing of the project.
"""

import asyncio
import json
import resource
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import Any, NoReturn

from jinja2 import TemplateError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

CPU_SECONDS = 2
WALL_SECONDS = 30
MEMORY_BYTES = 512 * 2**20
MAX_ANSWER_BYTES = 2**20
_TOO_COSTLY = "it takes too much time or memory"

Renderer = Callable[[list[dict[str, str]]], Awaitable[str]]


class TemplateFailed(Exception):
    pass


class TemplateRefused(TemplateFailed):
    """It raised an error, and may yet accept other messages."""


@asynccontextmanager
async def sandboxed_renderer(template: str, variables: dict[str, str]) -> AsyncIterator[Renderer]:
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", __file__),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        env={},
        limit=MAX_ANSWER_BYTES,
    )

    async def render(messages: list[dict[str, str]]) -> str:
        assert child.stdin is not None
        assert child.stdout is not None
        request = {"template": template, "variables": variables | {"messages": messages}}
        child.stdin.write(json.dumps(request).encode() + b"\n")
        try:
            answer = json.loads(await asyncio.wait_for(child.stdout.readline(), WALL_SECONDS))
        except (TimeoutError, ValueError):
            raise TemplateFailed(_TOO_COSTLY) from None
        if "error" in answer:
            raise TemplateRefused(answer["error"])
        return answer["prompt"]

    try:
        yield render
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


def _serve() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    with suppress(ValueError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    # The settings, filter and globals that transformers gives a chat template.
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
    template = None
    for line in sys.stdin.buffer:
        request = json.loads(line)
        try:
            template = template or environment.from_string(request["template"])
            answer = {"prompt": template.render(request["variables"])}
        except Exception as error:
            answer = {"error": str(error)[:200] or _TOO_COSTLY}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    _serve()
