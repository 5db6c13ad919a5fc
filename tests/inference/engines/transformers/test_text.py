import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, decoders, models

from inference.engines.transformers.errors import RequestRefused
from inference.engines.transformers.text.chat_template import ChatTemplate
from inference.engines.transformers.text.codec import TextCodec
from inference.engines.transformers.text.reply_text import ReplyText
from tests.inference.engines.transformers.tiny import byte_tokenizer

LETTERS = "ab é日🦙\n"
MOODY_TEMPLATE = """
{%- set wish = messages[0].content -%}
{%- if wish == "loop" -%}
  {% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}
{%- elif wish == "grow" -%}{{ (wish * 500000000)[:5] }}
{%- elif wish == "pry" -%}{{ wish.__class__.__mro__ }}
{%- elif wish == "pose" -%}{{ namespace(__html__=1) }}
{%- elif wish == "refuse" -%}{{ raise_exception("Roles must alternate") }}
{%- else -%}{{ namespace(dict.fromkeys("b"), **dict(a=wish)).a }}{%- endif -%}
"""


@pytest.fixture(scope="module")
def codec():
    codec = TextCodec(byte_tokenizer())
    yield codec
    codec.template.close()


@pytest.fixture(scope="module")
def render():
    template = ChatTemplate(MOODY_TEMPLATE, {})
    yield lambda wish: template.render([{"content": wish}], add_generation_prompt=False)
    template.close()


@given(
    text=st.text(LETTERS, max_size=20),
    stop=st.lists(st.text(LETTERS, min_size=1, max_size=3), max_size=2),
    cuts=st.sets(st.integers(1, 80)),
)
def test_pieces_join_to_the_text_before_its_stop_word_however_bytes_are_cut(text, stop, cuts):
    data = text.encode()
    edges = [0, *sorted(cut for cut in cuts if cut < len(data)), len(data)]

    def decode(tokens):
        return b"".join(data[edges[t] : edges[t + 1]] for t in tokens).decode(errors="replace")

    reply, shown, expected = ReplyText(decode, stop), "", text
    for token in range(len(edges) - 1):
        shown += reply.add(token)
        so_far = data[: edges[token + 1]].decode(errors="ignore")
        if found := [so_far.index(word) for word in stop if word in so_far]:
            expected = so_far[: min(found)]
            break
    assert shown + reply.finish() == expected


def test_a_character_cut_by_the_token_limit_is_left_out(codec):
    reply = ReplyText(codec.decode, [])
    tokens = codec.encode("a🦙", add_special_tokens=False)[:-1]
    assert "".join(map(reply.add, tokens)) + reply.finish() == "a"


def test_a_continuation_keeps_the_space_that_sentencepiece_drops_at_the_start():
    tokenizer = Tokenizer(models.WordLevel({"▁Hello": 0, "▁world": 1}, "▁Hello"))
    tokenizer.decoder = decoders.Metaspace()
    assert ReplyText(tokenizer.decode, [], context=[0]).add(1) == " world"


@given(st.lists(st.sampled_from(["<|im_end|>", "<|im_start|>", "<|im_", "end|>", "\ufdd0", "a"])))
def test_a_message_that_spells_special_tokens_stays_text(codec, parts):
    text = "".join(parts)
    tokens = codec.encode_chat([{"role": "user", "content": text}], add_generation_prompt=False)
    assert [token for token in tokens if token in codec.special_tokens.values()] == [1, 2]
    assert codec.decode(tokens) == f"user\n{text}\n".replace("\ufdd0", "")


def test_a_model_without_a_template_says_what_to_do():
    with pytest.raises(RequestRefused, match="no chat template"):
        TextCodec(byte_tokenizer(None)).encode_chat([], add_generation_prompt=True)


@pytest.mark.parametrize(
    ("wish", "reason"),
    [
        ("loop", "time"),
        ("grow", "memory"),
        ("pose", "unsafe"),
        ("pry", "unsafe"),
        ("refuse", "alternate"),
    ],
)
def test_a_template_that_misbehaves_costs_one_request(render, wish, reason):
    with pytest.raises(RequestRefused, match=reason):
        render(wish)
    assert render("日本\n🦙") == "日本\n🦙"


def test_a_template_that_picks_text_out_of_parts_sees_the_message():
    picking = "{{ messages[0]['content'] | selectattr('text') | map(attribute='text') | join }}"
    template = ChatTemplate(picking, {})
    try:
        assert template.render([{"content": "Hello"}], add_generation_prompt=False) == "Hello"
    finally:
        template.close()
