"""Builds the prompt that a served model gets, counting tokens with its server's help."""

from inference.chat.api import call, expecting
from inference.chat.conversation import ChatMessages, Conversation, Layout
from inference.chat.recipes import ServedModel, Server
from inference.chat.transport import Budget
from inference.prompts.formatter import Formatter
from inference.prompts.truncation import Counter, estimate_tokens, truncate

Prompt = str | ChatMessages

# Generous allowances for what a chat template adds, such as a default system message.
_TEMPLATE_TOKENS = 512
_MESSAGE_TOKENS = 16


async def fit_prompt(
    model: ServedModel, conversation: Conversation, layout: Layout, budget: Budget
) -> Prompt:
    formatter = model.formatter
    if formatter is None and model.server.api == "completions":
        formatter = Formatter()
    limit = model.params.max_input_tokens

    async def count(candidate: Conversation) -> int:
        prompt = render_prompt(candidate, formatter, layout)
        if model.server.dialect == "generic":
            return estimate_prompt_tokens(prompt)
        if (bound := _most_tokens(prompt)) <= limit:
            return bound
        return len(await tokenize(model.server, prompt, budget))

    kept = await fit_history(conversation, formatter, count, limit)
    prompt = render_prompt(kept, formatter, layout)
    if isinstance(prompt, str) and (model.server.dialect, model.server.api) == ("generic", "chat"):
        # Many providers have no route for plain text.
        return [{"role": "user", "content": prompt}]
    return prompt


def render_prompt(
    conversation: Conversation, formatter: Formatter | None, layout: Layout = Layout.NATURAL
) -> Prompt:
    """A formatter's text, or else messages for the model's chat template."""
    return formatter.render(conversation) if formatter else conversation.chat_messages(layout)


async def fit_history(
    conversation: Conversation, formatter: Formatter | None, count: Counter, limit: int
) -> Conversation:
    by_message = formatter.truncate_by_message if formatter else True
    return await truncate(conversation, count, limit=limit, by_message=by_message)


def estimate_prompt_tokens(prompt: Prompt) -> int:
    if isinstance(prompt, str):
        return estimate_tokens(prompt)
    return sum(estimate_tokens(message["content"]) + 4 for message in prompt) + 3


def _most_tokens(prompt: Prompt) -> int:
    """No token is shorter than a byte."""
    if isinstance(prompt, str):
        return len(prompt.encode(errors="replace")) + _MESSAGE_TOKENS
    return _TEMPLATE_TOKENS + sum(_most_tokens(message["content"]) for message in prompt)


async def tokenize(server: Server, prompt: Prompt, budget: Budget) -> list[int]:
    if server.dialect == "llama_cpp":
        body = {"content": await prompt_text(server, prompt, budget), "add_special": True}
    else:
        body = {"prompt" if isinstance(prompt, str) else "messages": prompt}
    answer = await call(server, "/tokenize", body, budget)
    with expecting("a list of tokens"):
        return list(answer["tokens"])


async def prompt_text(server: Server, prompt: Prompt, budget: Budget) -> str:
    """What the model reads, or a transcript where the server keeps its template to itself."""
    if isinstance(prompt, str) or server.dialect == "generic":
        return transcript(prompt)
    if server.dialect == "llama_cpp":
        answer = await call(server, "/apply-template", {"messages": prompt}, budget)
    else:
        tokens = await tokenize(server, prompt, budget)
        answer = await call(server, "/detokenize", {"tokens": tokens}, budget)
    with expecting("a prompt"):
        return str(answer["prompt"])


def transcript(prompt: Prompt) -> str:
    if isinstance(prompt, str):
        return prompt
    return "\n".join(f"{message['role']}: {message['content']}" for message in prompt)
