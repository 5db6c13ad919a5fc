"""The prompt that a submission would get, worked out before anything is deployed."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from inference.conversation import Conversation, Layout
from inference.errors import PromptTooLong
from inference.formatter import Formatter
from inference.params import GenerationParams
from inference.prompts import Prompt, estimate_prompt_tokens, transcript
from inference.sandbox import InputRefused, Measure, SandboxFailed, sandboxed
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
        return asyncio.run(_exact(files, conversation, formatter, limit))
    except TokenizerUnavailable as error:
        reason = str(error)
    except SandboxFailed as error:
        reason = f"the model's template or tokenizer failed: {storable(str(error)).rstrip('.')}"
    return asyncio.run(_estimated(conversation, formatter, limit, f"An estimate, since {reason}."))


async def _exact(
    files: TokenizerFiles, conversation: Conversation, formatter: Formatter | None, limit: int
) -> Preview:
    refusals = []
    async with sandboxed(files.tokenizer, files.chat_template, files.special_tokens) as measure:
        for layout in Layout:
            try:
                return await _in_layout(measure, layout, conversation, formatter, limit)
            except InputRefused as refusal:
                refusals.append(refusal)
    raise refusals[0]


async def _in_layout(
    measure: Measure,
    layout: Layout,
    conversation: Conversation,
    formatter: Formatter | None,
    limit: int,
) -> Preview:
    def render(candidate: Conversation) -> Prompt:
        return formatter.render(candidate) if formatter else candidate.chat_messages(layout)

    async def count(candidate: Conversation) -> int:
        return (await measure(render(candidate)))[1]

    kept, note = await _fit(conversation, count, limit, formatter)
    prompt, tokens = await measure(render(kept))
    return Preview(storable(prompt), tokens, exact=True, note=note)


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
