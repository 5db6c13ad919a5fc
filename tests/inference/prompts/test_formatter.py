import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.chat.request import ChatRequest, Layout, Message
from inference.errors import InvalidFields
from inference.prompts.formatter import PRESETS, Formatter
from inference.prompts.personas import Persona, as_persona_chat, from_persona_chat

CHAT = Persona("Kind", "A café", "Bo", "Al").request(
    Message("assistant", "Hi"), Message("user", "Yo")
)


def test_the_default_prompt_is_memory_prompt_history_and_response():
    expected = "Bo's Persona: Kind\n####\nA café\n<START>\nBo: Hi\nAl: Yo\nBo:"
    assert Formatter.parse({}).render(CHAT) == expected


def test_any_template_may_be_empty():
    formatter = Formatter.parse({"memory_template": "", "prompt_template": "", "bot_template": ""})
    assert formatter.render(CHAT) == "Al: Yo\nBo:"


@pytest.mark.parametrize("name", ["chatml", "vicuna", "pygmalion"])
def test_a_preset_survives_storage(name):
    assert Formatter.parse(Formatter.parse(name).as_dict()) == PRESETS[name]


def test_an_unknown_preset_lists_the_known_ones():
    with pytest.raises(InvalidFields, match="chatml, vicuna, pygmalion"):
        Formatter.parse("alpaca")


def test_every_fault_is_reported_at_once():
    data = {
        "bot_template": "{mesage}",
        "user_template": "\0",
        "memory_template": "x" * 4001,
        "prompt_template": "{prompt}" * 9,
        "response_template": "{message}",
        "truncate_by_message": 1,
        "extra": "",
    }
    with pytest.raises(InvalidFields) as caught:
        Formatter.parse(data)
    assert set(caught.value.faults) == set(data)


@pytest.mark.parametrize("placeholder", ["{Message}", "{botName}", "{message1}"])
def test_a_placeholder_misspelt_with_a_capital_or_a_digit_is_refused(placeholder):
    with pytest.raises(InvalidFields) as caught:
        Formatter.parse({"bot_template": placeholder})
    assert f"Unknown placeholder {placeholder}" in str(caught.value)


def test_a_stored_formatter_keeps_an_unknown_placeholder_as_text():
    stored = Formatter().as_dict() | {"response_template": "{Mood} {bot_name}:"}
    assert Formatter.stored(stored).render(CHAT).endswith("Yo\n{Mood} Bo:")


def test_format_and_jinja_syntax_is_only_text():
    template = '{bot_name.__class__} {0} {{ 7 * 7 }} {"json": 1} {bot_name!r} {'
    assert Formatter.parse({"response_template": template}).render(CHAT).endswith(template)


@given(st.lists(st.sampled_from(["{memory}", "{bot_name}", "{message}", r"\1", "{", "x"])))
def test_inserted_text_is_never_expanded(parts):
    text = "".join(parts)
    chat = Persona(text, text, text, text).request(Message("user", text))
    expected = f"{text}'s Persona: {text}\n####\n{text}\n<START>\n{text}: {text}\n{text}:"
    assert Formatter().render(chat) == expected


@given(st.lists(st.sampled_from(["user", "assistant"]), max_size=6), st.sampled_from(["", "Kind"]))
def test_the_plainest_layout_alternates_from_the_user_and_loses_nothing(roles, memory):
    messages = tuple(Message(role, f"<{index}>") for index, role in enumerate(roles))
    chat = Persona(memory).request(*messages).chat_messages(Layout.NO_SYSTEM)
    assert [each["role"] for each in chat] == (["user", "assistant"] * 4)[: len(chat)]
    assert all(text in str(chat) for text in [memory, *(each.text for each in messages)])


def test_a_chat_request_reads_back():
    assert from_persona_chat(as_persona_chat(CHAT)) == CHAT


def test_system_text_without_a_persona_stands_for_the_memory():
    request = ChatRequest().then("system", "Be brief.").then("user", "Yo")
    assert Formatter.parse("vicuna").render(request) == "Be brief.\n\n\n\nUSER: Yo\nASSISTANT:"
