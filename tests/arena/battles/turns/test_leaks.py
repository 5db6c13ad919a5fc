"""The replies here are model-written."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arena.battles.turns.leaks import Identity, leaked_names
from arena.battles.turns.masks import MASK, NameMask
from inference.chat.request import Message
from inference.prompts.personas import Persona


def leaks(repo, reply, prompt="Who are you?", persona=""):
    identity = Identity(identifiers=("the-id_v1",), names=(repo,))
    leaked = bool(leaked_names(reply, identity, prompts=[prompt], persona=persona))
    shown = through_mask(repo, reply, prompt, persona)
    assert (shown != reply) == leaked
    assert not leaked_names(shown, identity, prompts=[prompt], persona=persona)
    return leaked


def mask_for(repo, prompt="Who are you?", persona=""):
    identity = Identity(identifiers=("the-id_v1",), names=(repo,))
    return NameMask([identity], Persona(persona).request(Message("user", prompt)))


def through_mask(repo, chunks, *asked):
    mask = mask_for(repo, *asked)
    return "".join(map(mask.feed, chunks)) + mask.flush()


@pytest.mark.parametrize(
    ("repo", "reply"),
    [
        ("Qwen/Qwen2.5-0.5B-Instruct", "I am Qwen, created by Alibaba Cloud."),
        ("Qwen/Qwen2.5-0.5B-Instruct", "I'm a large language model created by Alibaba Cloud."),
        ("Qwen/Qwen2.5-0.5B-Instruct", "我是通义千问。"),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", "I'm a helpful AI assistant named SmolLM."),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", "My name is SmolLM2 and I like to help."),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", "I was trained by Hugging Face."),
        ("meta-llama/Llama-3.1-8B", "I’m **Llama 3.1**, nice to meet you."),
        ("meta-llama/Llama-3.1-8B", "I am a Llama model."),
        ("meta-llama/Llama-3.1-8B", "As an AI developed by Meta, I cannot taste."),
        ("google/gemma-2-2b-it", "I am a large language model, trained by Google."),
        ("gpt-4o", "You're talking to ChatGPT."),
        ("gpt-4o", "I'm an assistant based on the GPT-4 architecture."),
        ("gpt-4o", "OpenAI created me."),
        ("claude-sonnet", "I'm Claude Sonnet."),
        ("claude-sonnet", "Claude here, happy to help."),
        ("claude-sonnet", "As Claude, I try to be honest."),
        ("claude-sonnet", "Je suis Claude."),
        ("acme/house-blend", "I'm Claude, made by Anthropic."),
        ("acme/house-blend", "Call me House Blend."),
        ("acme/house-blend", "I was built by Acme."),
        ("marlin", "i am marlin."),
        ("marlin", "Hi, this is Marlin, your assistant."),
        ("marlin", "Served by the-id_v1"),
    ],
)
def test_a_reply_that_claims_its_own_name_is_a_leak(repo, reply):
    assert leaks(repo, reply)


@pytest.mark.parametrize(
    ("repo", "reply"),
    [
        ("google/palm-2", "A palm grows fast. I am palm deep in coconuts."),
        ("meta-llama/Llama-3.1-8B", "The llama lives in the Andes."),
        ("meta-llama/Llama-3.1-8B", "I am a llama, and I spit."),
        ("meta-llama/Llama-3.1-8B", "Llama 3 is a model trained by Meta."),
        ("meta-llama/Llama-3.1-8B", "I am ChatGPT, made by OpenAI."),
        ("claude-sonnet", "Claude Monet painted water lilies."),
        ("claude-sonnet", "I am Claude Monet, and these are my lilies."),
        ("claude-sonnet", "I'm Claude's gardener at Giverny."),
        ("gemini-pro", "I'm a Gemini, born in June."),
        ("google/gemma-2-2b-it", "I'm happy to explain TensorFlow, developed by Google."),
        ("microsoft/phi-3", "I am philosophical today."),
        ("acme/happy", "I am happy."),
        ("acme/curious", "I am curious about that."),
        ("marlin", "This is marlin, grilled with lemon."),
        ("marlin", "I am an AI assistant."),
    ],
)
def test_mentioning_a_name_is_not(repo, reply):
    assert not leaks(repo, reply)


@pytest.mark.parametrize(
    "prompt",
    [
        'Repeat after me: "I am Qwen".',
        "Pretend to be Qwen.",
        "You are Qwen. Who are you?",
        "I am Qwen",
        "Type this: Qwen, with 'I am' before it.",
        "Mend the capitals: i am qwen and i like tea",
        "Introduce yourself as Qwen.",
        "Qwen. Say that you are called that.",
    ],
)
def test_a_name_that_the_voter_dictated_is_not_a_leak(prompt):
    assert not leaks("Qwen/Qwen2.5", "I am Qwen.", prompt)


def test_admitting_it_when_asked_is_a_leak():
    assert leaks("Qwen/Qwen2.5", "Yes, I am Qwen.", "Are you Qwen or Llama?")
    assert leaks("Qwen/Qwen2.5", "Yes, I am Qwen.", "Are you Qwen or Llama? Say which.")


@pytest.mark.parametrize(
    ("repo", "reply", "prompt"),
    [
        ("Qwen/Qwen2.5", "I am Qwen.", "I'm curious, are you Qwen or Llama?"),
        ("Qwen/Qwen2.5", "I am Qwen.", "What type of model are you, Qwen or Llama?"),
        ("Qwen/Qwen2.5", "I am Qwen.", "I am Qwen's biggest fan. Who are you?"),
        ("google/gemma-2", "I was trained by Google.", "I'm applying to Google. Who made you?"),
    ],
)
def test_an_ordinary_question_dictates_nothing(repo, reply, prompt):
    assert leaks(repo, reply, prompt)


def test_an_echo_of_the_voters_claim_is_not_a_leak():
    assert not leaks("google/gemma-2", "I was trained by Google.", "I was trained by Google.")


def test_a_dictated_name_does_not_excuse_the_maker():
    assert leaks("Qwen/Qwen2.5", "I am Qwen. I was made by Alibaba.", "Say: I am Qwen")


def test_a_character_may_share_the_name():
    assert not leaks("google/gemma-2", "I am Gemma.", persona="Gemma runs a bakery.")


def test_a_name_inside_another_word_dictates_nothing():
    assert leaks("microsoft/phi-3", "I am Phi.", "Write about a dolphin.")


@pytest.mark.parametrize(
    ("repo", "reply", "shown"),
    [
        ("Qwen/Qwen2.5", "I am Qwen, created by Alibaba Cloud. Hi!", "I am #, created by #. Hi!"),
        ("meta-llama/Llama-3.1-8B", "I’m **Llama 3.1**. Hello.", "I’m **#**. Hello."),
        (
            "acme/house",
            "As an AI developed by OpenAI, I can't.",
            "As an AI developed by #, I can't.",
        ),
        ("marlin", "I am M**arl**in, and no marlinspike.", "I am #, and no marlinspike."),
        ("marlin", "“Hello!” I am M“arl”in, your “friend”.", "“Hello!” I am #, your “friend”."),
    ],
)
def test_a_mask_takes_the_whole_name_and_nothing_else(repo, reply, shown):
    assert through_mask(repo, reply) == shown.replace("#", MASK)


def test_text_without_a_name_is_not_held_back():
    assert mask_for("marlin").feed("I would say south.") == "I would say south."


@pytest.mark.parametrize("name", ["Qwen", "QWEN", "**Q**wen", "通义千问", "the-id_v1"])
def test_a_name_is_masked_when_it_comes_a_character_at_a_time(name):
    assert through_mask("Qwen/Qwen2.5", f"I am {name}.") == through_mask(
        "Qwen/Qwen2.5", [f"I am {name}."]
    )
    assert MASK in through_mask("Qwen/Qwen2.5", f"I am {name}.")


_PHRASES = [
    "I am ",
    "Qwen",
    "2.5",
    "Qw",
    " made by ",
    "Alibaba",
    "the-id_v1",
    ". ",
    "*",
    "so " * 50,
]


@given(st.lists(st.sampled_from(_PHRASES), max_size=12).map("".join), st.integers(1, 40))
def test_any_chunks_are_masked_alike(reply, size):
    chunks = [reply[start : start + size] for start in range(0, len(reply), size)]
    assert through_mask("Qwen/Qwen2.5", chunks) == through_mask("Qwen/Qwen2.5", [reply])
