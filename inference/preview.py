"""The prompt that a submission would get, worked out before anything is deployed."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from inference.chat_template import Renderer, TemplateFailed, TemplateRefused, sandboxed_renderer
from inference.conversation import Conversation, Layout
from inference.errors import PromptTooLong
from inference.formatter import Formatter
from inference.params import GenerationParams
from inference.prompts import estimate_prompt_tokens, transcript
from inference.tokenizer_files import TokenizerFiles, TokenizerUnavailable, load_tokenizer
from inference.truncation import Counter, truncate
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
    conversation: Conversation,
    params: GenerationParams,
    formatter: Formatter | None,
    *,
    revision: str | None = None,
    token: str | None = None,
) -> Preview:
    """`source` is a hub repo, or a folder as a `Path`. Blocks; from a loop, use a thread."""
    limit = params.max_input_tokens
    try:
        if not source:
            raise TokenizerUnavailable("there is no tokenizer to count with")
        files = load_tokenizer(source, revision, token)
        if formatter:
            return asyncio.run(_formatted(files, conversation, formatter, limit))
        return asyncio.run(_templated(files, conversation, limit))
    except TokenizerUnavailable as error:
        reason = str(error)
    except TemplateFailed as error:
        reason = f"the model's chat template failed: {storable(str(error)).rstrip('.')}"
    return asyncio.run(_estimated(conversation, formatter, limit, f"An estimate, since {reason}."))


async def _formatted(
    files: TokenizerFiles, conversation: Conversation, formatter: Formatter, limit: int
) -> Preview:
    async def count(candidate: Conversation) -> int:
        return files.count(formatter.render(candidate), add_special_tokens=True)

    kept, note = await _fit(conversation, count, limit, formatter)
    return Preview(formatter.render(kept), await count(kept), exact=True, note=note)


async def _templated(files: TokenizerFiles, conversation: Conversation, limit: int) -> Preview:
    if not files.chat_template:
        raise TokenizerUnavailable("the model has no chat template and needs a formatter")
    failures = []
    async with sandboxed_renderer(files.chat_template, files.special_tokens) as render:
        for layout in Layout:
            try:
                return await _in_layout(files, render, layout, conversation, limit)
            except TemplateRefused as failure:
                failures.append(failure)
    raise failures[0]


async def _in_layout(
    files: TokenizerFiles, render: Renderer, layout: Layout, conversation: Conversation, limit: int
) -> Preview:
    async def text(candidate: Conversation) -> str:
        return storable(await render(candidate.chat_messages(layout)))

    async def count(candidate: Conversation) -> int:
        return files.count(await text(candidate), add_special_tokens=False)

    kept, note = await _fit(conversation, count, limit, None)
    return Preview(await text(kept), await count(kept), exact=True, note=note)


async def _estimated(
    conversation: Conversation, formatter: Formatter | None, limit: int, reason: str
) -> Preview:
    async def count(candidate: Conversation) -> int:
        prompt = formatter.render(candidate) if formatter else candidate.chat_messages()
        return estimate_prompt_tokens(prompt)

    kept, note = await _fit(conversation, count, limit, formatter)
    prompt = formatter.render(kept) if formatter else transcript(kept.chat_messages())
    return Preview(prompt, await count(kept), exact=False, note=f"{reason} {note}".strip())


async def _fit(
    conversation: Conversation, count: Counter, limit: int, formatter: Formatter | None
) -> tuple[Conversation, str]:
    by_message = formatter.truncate_by_message if formatter else True
    try:
        kept = await truncate(conversation, count, limit=limit, by_message=by_message)
    except PromptTooLong as error:
        return conversation, str(error)
    return kept, "" if kept == conversation else f"The history was cut to fit {limit} tokens."
