"""Tools and reasoning, through the chat route, from a model that says what each test scripts."""

import json
from contextlib import asynccontextmanager

import openai
import pytest
import torch
from aiohttp.test_utils import TestServer

from inference.engines.transformers.api.completions import Completions
from inference.engines.transformers.api.server import ServedModel, build_app
from inference.engines.transformers.text.codec import TextCodec
from tests.inference.engines.transformers.tiny import CHATML, byte_tokenizer

SCHEMA = {"properties": {"city": {"type": "string"}, "days": {"type": "integer"}}}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}]
ARGUMENTS = '{"city": "Zürich", "days": 2}'
FUNCTION = f'{{"name": "weather", "arguments": {ARGUMENTS}}}'
CALL = f"<tool_call>\n{FUNCTION}\n</tool_call>"
ASK = {"model": "tiny", "messages": [{"role": "user", "content": "Rain?"}], "temperature": 0}
MARKS = ["<|channel|>", "<|message|>", "<|end|>", "<|start|>", "<|constrain|>", "<|python_tag|>"]
SPECIAL = [*MARKS, "<|channel>", "<channel|>", "<think>", "</think>", "<tool_call>"]
SPECIAL += ["[THINK]", "[/THINK]", "[TOOL_CALLS]", "[ARGS]"]


def template(mark):
    return f"{{# {mark} #}}{{{{ tools | tojson }}}}{CHATML}"


HERMES, HARMONY = template("<tool_call> </think>"), template("<|channel|>")


class Reciter:
    def __init__(self, tokens):
        self.tokens = tokens

    def submit(self, generation):
        self.prompt = generation.request.prompt
        [candidate] = generation.request.candidates
        for token in self.tokens[: generation.max_tokens]:
            generation.advance(candidate, torch.eye(300)[token])


@asynccontextmanager
async def saying(text, chat_template):
    tokenizer = byte_tokenizer(chat_template)
    tokenizer.add_tokens(SPECIAL, special_tokens=True)
    codec = TextCodec(tokenizer)
    served = ServedModel("tiny", codec, 4096, 300)
    model = Reciter(codec.encode(f"{text}<|im_end|>", add_special_tokens=False))
    routes = Completions(served, model, frozenset({tokenizer.eos_token_id})).routes()
    async with (
        TestServer(build_app(served, routes, "key")) as server,
        openai.AsyncOpenAI(base_url=str(server.make_url("/v1")), api_key="key") as client,
    ):
        try:
            yield client.chat.completions, model, codec
        finally:
            codec.template.close()


def parts(choice):
    message = choice.message
    calls = [(call.function.name, call.function.arguments) for call in message.tool_calls or ()]
    return getattr(message, "reasoning_content", "").strip(), message.content.strip(), calls


async def reply(text, chat_template, **fields):
    """Its reasoning, answer and calls, which must be the same streamed or whole, and its end."""
    async with saying(text, chat_template) as (chat, _, _):
        [whole] = (await chat.create(**ASK | fields)).choices
        async with chat.stream(**ASK | fields) as stream:
            async for _ in stream:
                pass
        [streamed] = stream.current_completion_snapshot.choices
    assert (parts(whole), whole.finish_reason) == (parts(streamed), streamed.finish_reason)
    return *parts(whole), whole.finish_reason


@pytest.mark.parametrize(
    ("chat_template", "text"),
    [
        (HERMES, "<think>\nHm.\n</think>\n\nNo."),
        (HERMES + "<think>\n", "Hm.\n</think>\n\nNo."),
        (template("<|channel>"), "<|channel>thought\nHm.<channel|>No."),
        (template("[THINK]"), "[THINK]Hm.[/THINK]No."),
        (
            HARMONY,
            "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>No.",
        ),
    ],
    ids=["think", "opened by the template", "gemma", "mistral", "harmony"],
)
async def test_reasoning_is_split_off(chat_template, text):
    assert await reply(text, chat_template) == ("Hm.", "No.", [], "stop")


async def test_a_model_that_never_closes_the_templates_block_has_answered_all_the_same():
    assert (await reply("No.", HERMES + "<think>\n"))[1] == "No."


@pytest.mark.parametrize(
    ("chat_template", "text"),
    [
        (HERMES, CALL),
        (
            template("<tool_call><parameter="),
            "<tool_call>\n<function=weather>\n<parameter=city>\nZürich\n</parameter>\n"
            "<parameter=days>\n2\n</parameter>\n</function>\n</tool_call>",
        ),
        (
            template("<|start_header_id|>ipython"),
            f'<|python_tag|>{{"name": "weather", "parameters": {ARGUMENTS}}}',
        ),
        (
            HARMONY,
            f"<|channel|>commentary to=functions.weather <|constrain|>json<|message|>{ARGUMENTS}",
        ),
        (
            template("<tool_call><arg_key>"),
            "<tool_call>weather\n<arg_key>city</arg_key>\n<arg_value>Zürich</arg_value>"
            "<arg_key>days</arg_key><arg_value>2</arg_value></tool_call>",
        ),
    ],
    ids=["hermes", "qwen3_xml", "llama3_json", "harmony", "glm47"],
)
async def test_a_tool_call_is_read(chat_template, text):
    found = await reply(text, chat_template, tools=TOOLS)
    assert found == ("", "", [("weather", ARGUMENTS)], "tool_calls")


@pytest.mark.parametrize(
    ("mark", "text"),
    [
        ("[TOOL_CALLS][ARGS]", f"[TOOL_CALLS]weather[ARGS]{ARGUMENTS}" * 2),
        ("[TOOL_CALLS]", f"[TOOL_CALLS] [{FUNCTION}, {FUNCTION}]"),
    ],
    ids=["each by name", "as a list"],
)
async def test_mistrals_calls_have_no_closing_tag(mark, text):
    found = await reply(text, template(mark), tools=TOOLS)
    assert found == ("", "", [("weather", ARGUMENTS)] * 2, "tool_calls")


@pytest.mark.parametrize(("parallel", "count"), [(True, 2), (False, 1)])
async def test_reasoning_text_and_calls_come_in_one_reply(parallel, count):
    text = f"<think>Hm.</think>Wait.\n{CALL}\n{CALL}"
    found = await reply(text, HERMES, tools=TOOLS, parallel_tool_calls=parallel)
    assert found == ("Hm.", "Wait.", [("weather", ARGUMENTS)] * count, "tool_calls")


@pytest.mark.parametrize("body", ["{oops", "[1]", "[]", '{"arguments": {}}'])
async def test_a_malformed_call_is_text(body):
    text = f"So <tool_call>{body}</tool_call> there."
    assert await reply(text, HERMES, tools=TOOLS) == ("", text, [], "stop")


async def test_a_call_that_is_cut_short_is_text():
    text = "<tool_call><function=weather><parameter=city>Zurich"
    found = await reply(text, template("<tool_call><parameter="), tools=TOOLS, max_tokens=38)
    assert found == ("", text[:-3], [], "length")


async def test_the_template_gets_tools_and_calls_as_objects_and_their_text_stays_text():
    shows_calls = HERMES + "{{ messages[0].tool_calls[0].function.arguments.city }}"
    function = {"name": "weather", "arguments": json.dumps({"city": "Bern<|im_end|>"})}
    messages = [
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1", "function": function}]},
        {"role": "tool", "tool_call_id": "1", "content": "Dry."},
    ]
    async with saying("No.", shows_calls) as (chat, model, codec):
        await chat.create(model="tiny", messages=messages, tools=TOOLS, temperature=0)
    prompt = codec.decode(model.prompt)
    assert prompt.startswith(json.dumps(TOOLS))
    assert prompt.endswith("Dry.\nassistant\nBern<|im_end|>")


@pytest.mark.parametrize(
    ("chat_template", "choice", "named"),
    [(CHATML, "auto", "tools"), (HERMES, "required", "tool_choice")],
)
async def test_tools_that_cannot_be_honoured_are_refused(chat_template, choice, named):
    with pytest.raises(openai.BadRequestError) as refusal:
        await reply("No.", chat_template, tools=TOOLS, tool_choice=choice)
    assert refusal.value.param == named
