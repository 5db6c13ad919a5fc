"""The prompt that a submission would get, worked out before anything is deployed."""

import asyncio
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from inference.chat.params import GenerationParams
from inference.chat.request import ChatRequest, Layout
from inference.errors import PromptTooLong
from inference.prompts.content_parts import shaped_for
from inference.prompts.fitting import (
    Counter,
    estimate_prompt_tokens,
    fit_history,
    render_prompt,
    transcript,
)
from inference.prompts.formatter import Formatter
from inference.prompts.sandbox import InputRefused, Sandbox, SandboxFailed
from inference.prompts.tokenizer_files import TokenizerFiles, TokenizerUnavailable, load_tokenizer
from inference.validation import storable


@dataclass(frozen=True)
class Preview:
    """`note` says why the count is only an estimate, and whether the history was shortened."""

    prompt: str
    tokens: int
    exact: bool
    note: str = ""


def preview_prompt(
    source: str | Path | None,
    request: ChatRequest,
    params: GenerationParams,
    formatter: Formatter | None,
    *,
    revision: str | None = None,
    token: str | None = None,
    cache: Path | None = None,
) -> Preview:
    """`source` is a hub repo, or a folder as a `Path`. Blocks; from a loop, use a thread."""
    limit = params.max_input_tokens
    try:
        if not source:
            raise TokenizerUnavailable("there is no tokenizer to count with")
        files = load_tokenizer(source, revision, token, cache)
        if not (formatter or files.chat_template):
            raise TokenizerUnavailable("the model has no chat template and needs a formatter")
        return asyncio.run(_exact(files, request, formatter, limit))
    except TokenizerUnavailable as error:
        reason = str(error)
    except SandboxFailed as error:
        reason = f"the model's template or tokenizer failed: {storable(str(error)).rstrip('.')}"
    return asyncio.run(_estimated(request, formatter, limit, f"An estimate, since {reason}."))


async def _exact(
    files: TokenizerFiles, request: ChatRequest, formatter: Formatter | None, limit: int | None
) -> Preview:
    template = files.chat_template or ""
    refusals = []
    with closing(Sandbox(files.chat_template, files.special_tokens, files.tokenizer)) as sandbox:
        for layout in Layout:
            try:
                return await _in_layout(sandbox, template, layout, request, formatter, limit)
            except InputRefused as refusal:
                refusals.append(refusal)
    raise refusals[0]


async def _in_layout(
    sandbox: Sandbox,
    template: str,
    layout: Layout,
    request: ChatRequest,
    formatter: Formatter | None,
    limit: int | None,
) -> Preview:
    def measured(candidate: ChatRequest) -> tuple[str, int]:
        prompt = render_prompt(candidate, formatter, layout)
        return sandbox.render(prompt if isinstance(prompt, str) else shaped_for(template, prompt))

    async def count(candidate: ChatRequest) -> int:
        return measured(candidate)[1]

    kept, note = await _fit(request, count, limit, formatter)
    prompt, tokens = measured(kept)
    return Preview(storable(prompt), tokens, exact=True, note=note)


async def _estimated(
    request: ChatRequest, formatter: Formatter | None, limit: int | None, reason: str
) -> Preview:
    async def count(candidate: ChatRequest) -> int:
        return estimate_prompt_tokens(render_prompt(candidate, formatter))

    kept, note = await _fit(request, count, limit, formatter)
    prompt = transcript(render_prompt(kept, formatter))
    return Preview(prompt, await count(kept), exact=False, note=f"{reason} {note}".strip())


async def _fit(
    request: ChatRequest, count: Counter, limit: int | None, formatter: Formatter | None
) -> tuple[ChatRequest, str]:
    try:
        kept = await fit_history(request, formatter, count, limit)
    except PromptTooLong as error:
        return request, str(error)
    return kept, "" if kept == request else f"The history was cut to fit {limit} tokens."
